// The editor, beside the catalog and above the results.

import { call, fetchStatus, parseExactly, poll, queryPath, Refusal, send } from "../api.js";
import { card, field, h, problem, select, update } from "../dom.js";
import { Editor } from "../editor.js";
import { byName, count, identifier } from "../format.js";
import { Results } from "../results.js";
import { queryLink } from "./queries.js";

/** A browser opens only six connections to a node, and each query that is followed takes one. */
const MOST_FOLLOWED = 4;
const MOST_STREAMS = 50;
const DRAFT = "freshet.draft";
/** @type {[string, string][]} */
const MODES = [
  ["now", "new rows, live"],
  ["start", "all rows, live"],
  ["snapshot", "the rows so far, once"],
];

/** @typedef {import("../types").Outcome} Outcome */

/**
 * @param {import("../types").Status} status
 * @param {string} wanted
 * @param {Editor} editor
 * @returns {HTMLElement[]}
 */
function catalog(status, wanted, editor) {
  const tables = status.connectors.map((it) => ({
    name: it.table,
    owner: it.connector,
    columns: it.columns,
  }));
  const found = [...status.catalog, ...tables].filter((it) =>
    `${it.name} ${it.owner} ${it.columns}`.toLowerCase().includes(wanted.toLowerCase()),
  );
  if (found.length === 0)
    return [
      h(
        "p",
        { class: "empty" },
        wanted ? "No stream matches." : "There are no streams yet. CREATE TABLE makes one.",
      ),
    ];
  const entries = found.slice(0, MOST_STREAMS).map(({ name, owner, columns }) => {
    const pick = () =>
      editor.insert(editor.text.trim() ? identifier(name) : `SELECT * FROM ${identifier(name)}`);
    const lines = columns.map((column) => {
      const [, own = column, type] = column.match(/^(.*?) ([A-Z_]+(?:[(< ].*)?)$/s) ?? [];
      return h("li", {}, h("span", {}, own), h("span", { class: "muted" }, type));
    });
    const button = h(
      "button",
      { type: "button", title: "Put its name in the editor", onclick: pick },
      h("b", {}, name),
      h("span", { class: "muted" }, owner),
    );
    return h("div", { class: "stream" }, button, h("ul", {}, lines));
  });
  const more = found.length - entries.length;
  return more
    ? [...entries, h("p", { class: "empty" }, `Search to see the other ${count(more)}.`)]
    : entries;
}

/** What is running outlasts a visit to another page, such as its own query's. */
class Workbench {
  running = new AbortController();
  /** @type {import("../types").Status | undefined} */
  status;
  /** Where each query on show runs, by its name. @type {Map<string, HTMLElement>} */
  hosts = new Map();

  constructor() {
    this.error = h("div", { id: "sql-error", role: "alert" });
    this.editor = new Editor(
      () => this.run(),
      (text) => sessionStorage.setItem(DRAFT, text),
    );
    this.mode = select(MODES);
    this.host = select([["", "any entity"]]);
    this.name = h("input", { placeholder: "to keep it running", size: 14, spellcheck: "false" });
    this.outcomes = h(
      "div",
      { class: "stack" },
      h("p", { class: "empty awaited" }, "Results show here as they come, as a table and a chart."),
    );
    this.streams = h("div", { class: "streams" });
    this.filter = h("input", {
      type: "search",
      "aria-label": "Find a stream",
      placeholder: "Find a stream",
      oninput: () => this.draw(),
    });
    const start = h(
      "button",
      { type: "button", class: "primary", onclick: () => this.run() },
      "Run",
      h("kbd", {}, "Ctrl ↵"),
    );
    const stop = h("button", { type: "button", onclick: () => this.running.abort() }, "Stop");
    const bar = h(
      "div",
      { class: "controls" },
      start,
      stop,
      field("Read", this.mode),
      field("Run on", this.host),
      field("Name", this.name),
    );
    const bench = h("section", { class: "card" }, this.editor.element, this.error, bar);
    this.elements = [
      h("h1", { class: "hidden" }, "SQL"),
      h("div", { class: "stack" }, bench, this.outcomes),
      h("aside", {}, card("Catalog", this.filter, this.streams)),
    ];
    this.editor.text = sessionStorage.getItem(DRAFT) ?? "";
    this.editor.input.placeholder = "Write SQL here, or pick a stream from the catalog.";
  }

  draw() {
    if (!this.status) return;
    const { entity, members, queries } = this.status;
    update(this.streams, catalog(this.status, this.filter.value, this.editor));
    const names = members.map((it) => it.name).sort(byName);
    const chosen = this.host.value;
    update(
      this.host,
      ["", ...names].map((value) => h("option", { value }, value || "any entity")),
    );
    this.host.value = names.includes(chosen) ? chosen : "";
    for (const it of queries) {
      const host = it.asked_by === entity && this.hosts.get(it.name);
      if (host) update(host, ` on ${it.entity}`);
    }
  }

  /**
   * @param {Outcome} outcome
   * @param {AbortSignal} signal
   * @param {boolean} isKept
   * @returns {HTMLElement}
   */
  present({ text, table, query }, signal, isKept) {
    if (table) return Results.ofSnapshot(table, "Result").element;
    if (!query) return card("Result", h("pre", { class: "text" }, text || "Nothing."));
    const host = h("span", { class: "muted" }, ` on ${query.entity}`);
    const title = h("span", {}, queryLink(query.name), host);
    if (query.sink)
      return card(
        title,
        h("p", {}, `It writes to ${query.sink.table}, and runs on when this page is closed.`),
      );
    // The node would cancel it by itself, once it had waited a while for this page to come back.
    const cancel = () =>
      isKept ||
      call(`${queryPath(query.name)}?id=${query.id}`, { method: "DELETE" }).catch(() => {});
    if (this.hosts.size === MOST_FOLLOWED) {
      cancel();
      return card(
        title,
        problem(
          `The console follows ${MOST_FOLLOWED} queries at once.\n  fix: run this one by itself`,
        ),
      );
    }
    this.hosts.set(query.name, host);
    const results = new Results(query.columns, query.updating, title);
    results.order = query.order;
    results.help = () => queryLink(query.name, "Why is it silent?");
    results.draw();
    results
      .follow(query.events, signal, isKept ? "detached" : "cancelled")
      .then(() => results.state === "finished" || results.state === "failed" || cancel());
    return results.element;
  }

  async run() {
    this.running.abort();
    this.running = new AbortController();
    const { signal } = this.running;
    const [name, snapshot] = [this.name.value.trim() || null, this.mode.value === "snapshot"];
    const body = {
      sql: this.editor.text,
      name,
      on: this.host.value || null,
      detach: name !== null,
      snapshot,
      from: snapshot ? null : this.mode.value,
    };
    this.editor.draw();
    update(this.error);
    this.outcomes.replaceChildren(h("p", { class: "empty", role: "status" }, "Starting…"));
    /** @type {Outcome[]} */
    let outcomes = [];
    try {
      const text = await (await send("/v1/sql", { body, signal })).text();
      outcomes = (snapshot ? parseExactly(text) : JSON.parse(text)).results;
      if (outcomes.length === 0) outcomes = [{ text: "Done." }];
    } catch (error) {
      if (signal !== this.running.signal) return;
      const { place, results = [] } = error instanceof Refusal ? error.body : {};
      if (place) this.editor.mark(place);
      update(
        this.error,
        !signal.aborted &&
          problem(place ? `Line ${place.line}, column ${place.column}: ${place.message}` : error),
      );
      outcomes = results;
    }
    this.hosts.clear();
    this.outcomes.replaceChildren(...outcomes.map((it) => this.present(it, signal, body.detach)));
  }
}

/** @type {Workbench | undefined} */
let workbench;

/** @type {import("../types").Page} */
export function sql(root, signal) {
  workbench ??= new Workbench();
  const bench = workbench;
  root.append(...bench.elements);
  bench.editor.input.focus();
  poll(signal, 2000, async () => {
    bench.status = await fetchStatus(signal);
    bench.draw();
  });
}
