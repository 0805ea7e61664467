// Signs in, and shows the page that the address names.

import { call, hasToken, signIn } from "./api.js";
import { field, h, problem, update } from "./dom.js";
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

const [main, nav, banner, who, theme] = ["main", "nav", "#banner", "#who", "#theme"].map(part);
let leaving = new AbortController();

/** @param {boolean} wasRefused */
function askForToken(wasRefused) {
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(token.value);
    show();
  };
  const hint = h("p", { class: "muted" }, "Run ", h("code", {}, "freshet token"), " for this node's folder, and paste what it prints.");
  const refusal = wasRefused && problem("That is not this node's token.");
  main.replaceChildren(
    h("form", { class: "card sign-in", onsubmit }, h("h1", {}, "Sign in"), hint, field("Token", token), refusal, h("button", { class: "primary" }, "Sign in")),
  );
  token.focus();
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
  update(nav, hasToken() && PAGES.map(([it, words]) => h("a", { href: `#/${it}`, "aria-current": it === current && "page" }, words)));
  if (!hasToken()) return askForToken(wasRefused);
  document.title = `${title} · Freshet`;
  const root = h("div", { class: `page page-${current}` });
  main.replaceChildren(root);
  (current === "queries" && name ? query : page)(root, leaving.signal, decodeURIComponent(name));
  if (!who.hasChildNodes()) {
    // The page itself reports a node that does not answer.
    call("/v1/status?reach=local").then(({ entity, node }) => update(who, h("b", {}, entity), node !== entity && ` · ${node}`), () => {});
  }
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
addEventListener("trouble", (event) => update(banner, /** @type {CustomEvent<string>} */ (event).detail || null));
show();
