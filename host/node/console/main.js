// Signs in, and shows the page that the address names.

import { fetchStatus, hasToken, signIn } from "./api.js";
import { field, h, problem, prose, update } from "./dom.js";
import { connectors } from "./pages/connectors.js";
import { ledger } from "./pages/ledger.js";
import { map } from "./pages/map.js";
import { members } from "./pages/members.js";
import { queries } from "./pages/queries.js";
import { query } from "./pages/query.js";
import { sql } from "./pages/sql.js";

/** @type {[string, string, import("./types").Page][]} */
const PAGES = [
  ["sql", "SQL", sql],
  ["map", "Map", map],
  ["queries", "Queries", queries],
  ["connectors", "Connectors", connectors],
  ["members", "Members", members],
  ["ledger", "Ledger", ledger],
];
const THEME = "freshet.theme";

/** @param {string} selector @returns {HTMLElement} */
function part(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

const [main, nav, banner, troubles, who, theme] = [
  "main",
  "nav",
  "#banner",
  "#troubles",
  "#who",
  "#theme",
].map(part);
let leaving = new AbortController();

/** @param {boolean} wasRefused */
function askForToken(wasRefused) {
  // By this a password manager tells one node from another.
  const user = h("input", { hidden: true, autocomplete: "username", value: location.host });
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(token.value);
    show();
  };
  const hint = h(
    "p",
    { class: "muted" },
    "Run ",
    h("code", {}, "freshet token"),
    " for this node's folder, and paste what it prints.",
  );
  const refusal =
    wasRefused && h("div", { role: "alert" }, problem("That is not this node's token."));
  document.title = "Sign in · Freshet";
  update(who);
  update(troubles);
  main.replaceChildren(
    h(
      "form",
      { class: "card sign-in", onsubmit },
      h("h1", {}, "Sign in"),
      hint,
      user,
      field("Token", token),
      refusal,
      h("button", { class: "primary" }, "Sign in"),
    ),
  );
  token.focus();
}

/** @param {import("./types").Status} status */
function drawFrame({ entity, node, troubles: faults, clashes }) {
  update(who, h("b", {}, entity), node !== entity && ` · ${node}`);
  update(
    troubles,
    [...faults, ...clashes].map((it) => h("p", {}, prose(it))),
  );
}

/**
 * An address that was typed may not be well encoded.
 * @param {string} text
 * @returns {string}
 */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function show(wasRefused = false) {
  leaving.abort();
  leaving = new AbortController();
  const given = location.hash.match(/^#token=(.*)/);
  if (given) {
    signIn(given[1]);
    history.replaceState(null, "", "#/sql");
  }
  const [, id, name = ""] = location.hash.split("/");
  const [current, title, page] = PAGES.find(([known]) => known === id) ?? PAGES[0];
  update(banner);
  update(
    nav,
    hasToken() &&
      PAGES.map(([it, words]) =>
        h("a", { href: `#/${it}`, "aria-current": it === current && "page" }, words),
      ),
  );
  if (!hasToken()) return askForToken(wasRefused);
  document.title = `${title} · Freshet`;
  const root = h("div", { class: `page page-${current}` });
  main.replaceChildren(root);
  (current === "queries" && name ? query : page)(root, leaving.signal, decode(name));
  // The page itself reports a node that does not answer.
  fetchStatus(leaving.signal).catch(() => {});
}

/** @param {string} scheme */
function paint(scheme) {
  document.documentElement.dataset.theme = scheme;
  update(theme, scheme === "dark" ? "Light theme" : "Dark theme");
}

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.onchange = () => paint(localStorage.getItem(THEME) ?? (dark.matches ? "dark" : "light"));
dark.dispatchEvent(new Event("change"));
theme.onclick = () => {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, other);
  paint(other);
};
part("#skip").onclick = () => main.focus();
addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  show();
});
addEventListener("signedout", () => show(true));
addEventListener("status", (event) => drawFrame(/** @type {CustomEvent} */ (event).detail));
addEventListener("trouble", (event) => {
  const words = /** @type {CustomEvent<string>} */ (event).detail;
  update(banner, words ? prose(words) : null);
});
show();
