// A query's results as they come: a table and a chart.

import { Digits, events, parseExactly, pause, Refusal, send } from "./api.js";
import { Chart, isNumeric } from "./chart.js";
import { badge, h, problem, table, update, warning } from "./dom.js";
import { count, several, shorten } from "./format.js";

/**
 * Of an append-only result only the latest rows are kept, and of any only some are in the table.
 */
const KEPT_ROWS = 5000;
const SHOWN_ROWS = 200;
const MOST_DISTINCT_ROWS = 50_000;
const LONGEST_CELL = 500;
const DRAWING_PERIOD = 250;

/** @typedef {Record<string, unknown>} Row */

/** @param {unknown} value @returns {string} */
function asJson(value) {
  if (value instanceof Digits) return value.text;
  if (Array.isArray(value)) return `[${value.map(asJson).join(", ")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([key, it]) => `${JSON.stringify(key)}: ${asJson(it)}`)
    .join(", ")}}`;
}

/** @param {unknown} value @returns {string | HTMLElement} */
function cell(value) {
  if (value == null) return h("span", { class: "muted" }, "NULL");
  const text = typeof value === "string" ? value : asJson(value);
  return shorten(text, LONGEST_CELL);
}

/** @param {unknown} a @param {unknown} b @returns {number} */
function compare(a, b) {
  const [x, y] = [a, b].map((it) => (it instanceof Digits ? Number(it.text) : String(it)));
  return x < y ? -1 : x > y ? 1 : 0;
}

export class Results {
  /**
   * Of an append-only result, as they came. Only those that are drawn are parsed.
   * @type {(string | Row)[]}
   */
  latest = [];
  /**
   * Of an updating one, how often each row is there, by its text.
   * @type {Map<string, {times: number, row?: Row}>}
   */
  held = new Map();
  /** @type {string[]} */
  warnings = [];
  late = "";
  received = 0;
  state = "running";
  error = "";
  isDue = false;
  /** In milliseconds. It grows with the table, so that drawing leaves time for the user. */
  period = DRAWING_PERIOD;
  /** Whether a snapshot is read from its end. */
  isBackwards = false;
  /** Of an updating result. Ties go by all columns. @type {import("./types").Description["order"]} */
  order = [];
  /** Offered while there is no row. @type {() => import("./dom.js").Child} */
  help = () => null;

  /**
   * @param {import("./types").Column[]} columns
   * @param {boolean} isUpdating
   * @param {import("./dom.js").Child[]} title
   */
  constructor(columns, isUpdating, ...title) {
    this.columns = columns;
    this.isUpdating = isUpdating;
    this.chart = new Chart(columns, () => this.draw());
    this.summary = h("span", { class: "summary" });
    this.notes = h("div", { role: "status" });
    this.rows = h("div", { class: "rows" });
    const body = h("div", { class: "results" }, this.rows, this.chart.element);
    this.element = h(
      "section",
      { class: "card" },
      h("h2", {}, ...title, this.summary),
      this.notes,
      body,
    );
    this.draw();
  }

  /**
   * A table that does not change.
   * @param {import("./types").Table} table
   * @param {string} title
   */
  static ofSnapshot({ columns, rows, warnings }, title, isBackwards = false) {
    const results = new Results(columns, false, title);
    Object.assign(results, {
      latest: rows,
      warnings,
      received: rows.length,
      state: "snapshot",
      isBackwards,
    });
    results.draw();
    return results;
  }

  /** @param {string} object a row, or a change of one */
  add(object) {
    if (!this.isUpdating) return void this.latest.push(object);
    const [, sign, rest] = object.match(/^\{"_op":"(.).",(.*)$/s) ?? ["", "+", object.slice(1)];
    const entry = this.held.get(rest) ?? { times: 0 };
    entry.times += sign === "+" ? 1 : -1;
    if (entry.times === 0) this.held.delete(rest);
    else this.held.set(rest, entry);
  }

  /**
   * Reads a query's events, and goes on after the last one whenever the connection is lost.
   * @param {string} path
   * @param {AbortSignal} signal
   * @param {string} ifLeft its state once the signal has come
   */
  async follow(path, signal, ifLeft) {
    while (!signal.aborted) {
      try {
        const response = await send(`${path}&after=${this.received}`, { signal });
        this.state = response.status === 204 ? "finished" : "running";
        for await (const batch of response.body ? events(response.body) : []) this.take(batch);
      } catch (error) {
        if (error instanceof Refusal && error.status < 500)
          Object.assign(this, { state: "failed", error: error.message });
        if (error instanceof RangeError)
          Object.assign(this, { state: "stopped", error: error.message });
      }
      if (this.state === "running") this.state = "reconnecting";
      if (signal.aborted || this.state !== "reconnecting") break;
      this.draw();
      await pause(1000);
    }
    if (this.state === "reconnecting") this.state = ifLeft;
    this.draw();
  }

  /** @param {{event?: string, id?: string, data: string}[]} batch */
  take(batch) {
    for (const { event, id, data } of batch) {
      if (id) {
        this.add(data);
        this.received = Number(id);
      } else if (event === "warning")
        this.warnings = [...this.warnings.slice(-4), JSON.parse(data).message];
      else if (event === "late") this.late = JSON.parse(data).message;
      else if (event === "end") Object.assign(this, JSON.parse(data));
    }
    if (this.latest.length > 2 * KEPT_ROWS) this.latest = this.latest.slice(-KEPT_ROWS);
    if (this.held.size > MOST_DISTINCT_ROWS)
      throw new RangeError(
        `The console follows up to ${count(MOST_DISTINCT_ROWS)} rows.\n  fix: add a LIMIT`,
      );
    if (batch.length > 0 && !this.isDue) setTimeout(() => this.draw(), this.period);
    this.isDue ||= batch.length > 0;
  }

  /** @returns {Row[]} */
  current() {
    if (!this.isUpdating) {
      const kept = this.state === "snapshot" ? this.latest : this.latest.slice(-KEPT_ROWS);
      this.latest = kept.map((it) => (typeof it === "string" ? parseExactly(it) : it));
      return /** @type {Row[]} */ (this.latest);
    }
    const rows = [...this.held].flatMap(([rest, entry]) => {
      entry.row ??= parseExactly(`{${rest}`);
      return Array(Math.max(0, Math.min(entry.times, SHOWN_ROWS))).fill(entry.row);
    });
    const ties = this.columns.map((_, column) => ({
      column,
      descending: false,
      nulls_first: true,
    }));
    return rows.sort((a, b) =>
      [...this.order, ...ties].reduce((order, { column, descending, nulls_first }) => {
        const [x, y] = [a, b].map((row) => row[this.columns[column].name]);
        const byNull = (Number(y == null) - Number(x == null)) * (nulls_first ? 1 : -1);
        return order || byNull || compare(x, y) * (descending ? -1 : 1);
      }, 0),
    );
  }

  draw() {
    this.isDue = false;
    const began = performance.now();
    const rows = this.current();
    // What has finished is read from the top, unless its first rows are gone.
    const isWhole =
      this.state === "snapshot" || (this.state === "finished" && rows.length === this.received);
    const isFeed = this.isBackwards || (!this.isUpdating && !isWhole);
    const shown = isFeed ? rows.slice(-SHOWN_ROWS).reverse() : rows.slice(0, SHOWN_ROWS);
    const total = this.isUpdating
      ? [...this.held.values()].reduce((sum, it) => sum + it.times, 0)
      : this.received;
    const cut = total > shown.length ? `, ${shown.length} shown` : "";
    const part = isFeed && total > 1 ? `${cut}, newest first` : cut;
    update(
      this.summary,
      badge(this.state),
      h(
        "span",
        { class: "muted" },
        several(total, "row"),
        part,
        this.isUpdating && `, after ${several(this.received, "change")}`,
      ),
    );
    update(
      this.notes,
      [...this.warnings, this.late].filter(Boolean).map(warning),
      this.error ? problem(this.error) : null,
    );

    // The space keeps a name that begins with `#` from being taken for that mark.
    const headings = this.columns.map((it) => (isNumeric(it) ? `#${it.name}` : ` ${it.name}`));
    const cells = shown.map((row) => this.columns.map(({ name }) => cell(row[name])));
    const isAwaited = this.state === "running" && this.received === 0;
    update(
      this.rows,
      isAwaited
        ? h("p", { class: "empty" }, "Waiting for the first row… ", this.help())
        : table("Results", headings, cells, "No rows."),
    );
    this.chart.draw(isFeed ? rows.slice(-KEPT_ROWS) : rows.slice(0, KEPT_ROWS));
    this.period = Math.max(DRAWING_PERIOD, 4 * (performance.now() - began));
  }
}
