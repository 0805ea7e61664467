// The queries that this entity runs or asked for.

import { fetchStatus, poll } from "../api.js";
import { badge, card, h, prose, table, tiles, update } from "../dom.js";
import { bytes, clock, count } from "../format.js";

const MOST_SHOWN = 200;
const ENDED = ["finished", "cancelled"];

/** @param {string} name @param {string} [words] @returns {HTMLElement} */
export function queryLink(name, words = name) {
  return h("a", { href: `#/queries/${encodeURIComponent(name)}` }, words);
}

/** @param {import("../types").Move[]} moves @returns {HTMLElement} */
export function movesCard(moves) {
  const rows = moves
    .slice(-20)
    .reverse()
    .map((it) => [
      clock(it.at),
      it.query,
      `${it.from} → ${it.to}`,
      prose(it.why),
      `${it.pause_ms.toFixed(1)} ms`,
      bytes(it.state_bytes),
      it.error ? [badge("rolled back"), " ", ...prose(it.error)] : "done",
    ]);
  const headings = ["At (UTC)", "Query", "From and to", "Why", "#Pause", "#State", "Outcome"];
  return card(
    "Moves",
    h("div", { "aria-live": "polite" }, table("Moves", headings, rows, "Nothing has moved yet.")),
  );
}

/** @type {import("../types").Page} */
export function queries(root, signal) {
  /** @type {import("../types").Status | undefined} */
  let status;
  const [figures, list, moves] = [h("div"), h("div"), h("div")];
  const draw = () => {
    if (!status) return;
    const { entity, queries: all } = status;
    const found = all
      .filter((it) => `${it.name} ${it.asked_by} ${it.entity} ${it.state}`.includes(filter.value))
      .reverse()
      .sort((a, b) => Number(ENDED.includes(a.state)) - Number(ENDED.includes(b.state)));
    const rows = found
      .slice(0, MOST_SHOWN)
      .map((it) => [
        queryLink(it.asked_by === entity ? it.name : `${it.asked_by}.${it.name}`, it.name),
        badge(it.state),
        it.asked_by,
        it.entity,
        it.engine,
        it.pr?.toFixed(2) ?? "–",
        count(it.results),
        prose(
          (it.waiting_for ?? it.error ?? (it.sink && `writes to \`${it.sink.table}\``) ?? "").split(
            "\n",
          )[0],
        ),
      ]);
    /** @param {...string} states */
    const having = (...states) => count(all.filter((it) => states.includes(it.state)).length);
    update(
      figures,
      tiles([
        ["Running", having("running", "writing")],
        ["Waiting", having("waiting", "recovering")],
        ["Failed", having("failed")],
        ["Ended", having(...ENDED)],
      ]),
    );
    const headings = ["Query", "State", "Asked by", "Runs on", "Engine", "#PR", "#Results", "Note"];
    const more =
      found.length > MOST_SHOWN &&
      h("p", { class: "muted" }, `The first ${MOST_SHOWN} of ${count(found.length)}.`);
    update(
      list,
      table(
        "Queries",
        headings,
        rows,
        all.length ? "No query matches." : "No query yet. Ask one on the SQL page.",
      ),
      more,
    );
    update(moves, movesCard(status.moves));
  };
  const filter = h("input", {
    type: "search",
    "aria-label": "Find a query",
    placeholder: "Find a query",
    oninput: draw,
  });
  root.append(
    h("div", { class: "title" }, h("h1", {}, "Queries"), filter),
    figures,
    card("Here, or asked from here", list),
    moves,
  );
  poll(signal, 1000, async () => {
    status = await fetchStatus(signal);
    draw();
  });
}
