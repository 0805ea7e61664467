// Lines over a time or a number, or else bars.

import { field, h, select, svg, update } from "./dom.js";
import { compact, shorten } from "./format.js";

const [HEIGHT, LEFT, TOP, BOTTOM] = [330, 52, 10, 304];
const MOST_SERIES = 8;
const MOST_BARS = 12;

/** @typedef {import("./types").Column} Column */
/** @typedef {Record<string, unknown>} Row */

/** @param {Column} column @returns {boolean} */
export function isNumeric({ type }) {
  return /^(\w*INT$|FLOAT|DOUBLE|DECIMAL)/.test(type);
}

/** @param {Column} column @returns {boolean} */
function isTime({ type }) {
  return /^(TIMESTAMP|DATE)/.test(type);
}

/**
 * Round values that span a range.
 * @param {number} least
 * @param {number} most
 * @returns {number[]}
 */
function ticks(least, most) {
  const rough = (most - least || Math.abs(most) || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((it) => it * power >= rough) ?? 10);
  const first = Math.floor(least / step);
  return Array.from(
    { length: Math.min(8, Math.max(1, Math.ceil(most / step) - first)) + 1 },
    (_, at) => (first + at) * step,
  );
}

/**
 * @param {number} least
 * @param {number} most
 * @param {number} from
 * @param {number} to
 * @returns {(value: number) => number}
 */
function scale(least, most, from, to) {
  return (value) =>
    most === least ? (from + to) / 2 : from + ((value - least) / (most - least)) * (to - from);
}

/** @param {number} value @returns {string} */
function figure(value) {
  return Math.abs(value) >= 1e6
    ? compact(value)
    : value.toLocaleString("en", { maximumSignificantDigits: 6 });
}

export class Chart {
  /** In pixels, so that its text has one size in any window. */
  width = 500;

  /** @param {Column[]} columns @param {() => void} changed */
  constructor(columns, changed) {
    const numbers = columns.filter(isNumeric);
    const label = columns.find((it) => it.type === "STRING");
    const across = columns.find(isTime) ?? label;
    /** @param {Column[]} some @returns {[string, string][]} */
    const named = (some) => some.map(({ name }) => [name, name]);
    this.columns = columns;
    this.x = select([["", "the rows"], ...named(columns)], { onchange: changed }, across?.name);
    this.y = select(named(numbers), { onchange: changed });
    this.series = select(
      [["", "nothing"], ...named(columns)],
      { onchange: changed },
      label !== across ? label?.name : "",
    );
    this.plot = h("div");
    const controls = h(
      "div",
      { class: "controls" },
      field("Plot", this.y),
      field("over", this.x),
      field("split by", this.series),
    );
    this.element = h("div", { class: "chart" }, controls, this.plot);
    new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width === 0 || contentRect.width === this.width) return;
      this.width = contentRect.width;
      requestAnimationFrame(changed);
    }).observe(this.plot);
  }

  /** @param {Row[]} rows */
  draw(rows) {
    const across = this.columns.find((it) => it.name === this.x.value);
    this.element.hidden = rows.length === 0 || !this.y.value;
    if (this.element.hidden) return;
    const valued = rows.filter(
      (row) => row[this.y.value] != null && Number.isFinite(Number(row[this.y.value])),
    );
    const isContinuous = !across || isTime(across) || isNumeric(across);
    this.series.disabled = !isContinuous;
    update(
      this.plot,
      valued.length > 0 &&
        (isContinuous
          ? this.lines(valued, across !== undefined && isTime(across))
          : this.bars(valued)),
    );
  }

  /** @param {number} height @param {...import("./dom.js").Child[]} parts @returns {SVGElement} */
  picture(height, ...parts) {
    return svg(
      "svg",
      {
        viewBox: `0 0 ${this.width} ${height}`,
        role: "img",
        "aria-label": `${this.y.value} over ${this.x.value || "the rows"}`,
      },
      ...parts,
    );
  }

  /** @param {Row[]} rows @param {boolean} isOverTime @returns {Element[]} */
  lines(rows, isOverTime) {
    /** @param {unknown} value */
    const position = (value) =>
      isOverTime
        ? Date.parse(`${String(value).padEnd(19, " 00:00:00").replace(" ", "T")}Z`)
        : Number(value ?? Number.NaN);
    const all = rows.map((row, at) => ({
      x: this.x.value ? position(row[this.x.value]) : at + 1,
      y: Number(row[this.y.value]),
      name: this.series.value ? String(row[this.series.value]) : "",
    }));
    const names = [...new Set(all.map((it) => it.name))].sort();
    const shown = names.slice(0, MOST_SERIES);
    const points = all
      .filter((it) => Number.isFinite(it.x) && shown.includes(it.name))
      .sort((a, b) => a.x - b.x);
    if (points.length === 0) return [];
    const [first, last, values] = [
      points[0].x,
      points[points.length - 1].x,
      points.map((it) => it.y),
    ];
    const marks = ticks(Math.min(...values), Math.max(...values));
    const [x, y] = [
      scale(first, last, LEFT + 8, this.width - 10),
      scale(marks[0], marks[marks.length - 1], BOTTOM, TOP),
    ];
    // The part of an ISO time that tells the ends apart.
    const part = last - first > 2 * 86_400_000 ? [0, 10] : [11, last - first < 4000 ? 23 : 19];
    /** @param {number} at */
    const words = (at) => (isOverTime ? new Date(at).toISOString().slice(...part) : figure(at));
    const grid = marks.flatMap((it) => [
      svg("line", { class: "grid", x1: LEFT, x2: this.width - 10, y1: y(it), y2: y(it) }),
      svg("text", { x: LEFT - 8, y: y(it) + 4, "text-anchor": "end" }, figure(it)),
    ]);
    const middle = last - first > 4 ? Math.round((first + last) / 2) : (first + last) / 2;
    const stops = first === last ? [first] : [first, middle, last];
    const axis = stops.map((it, at) =>
      svg(
        "text",
        {
          x: x(it),
          y: BOTTOM + 20,
          "text-anchor": first === last ? "middle" : ["start", "middle", "end"][at],
        },
        words(it),
      ),
    );
    const curves = shown.map((name, at) => {
      const own = points.filter((it) => it.name === name);
      const line = svg("polyline", {
        points: own.map((it) => `${x(it.x).toFixed(1)},${y(it.y).toFixed(1)}`).join(" "),
      });
      return svg(
        "g",
        { class: `series s${at}` },
        line,
        own.slice(-1).map((it) => svg("circle", { cx: x(it.x), cy: y(it.y), r: 3.5 })),
      );
    });
    const keys = shown
      .filter(Boolean)
      .map((name) => h("li", { class: `s${shown.indexOf(name)}` }, shorten(name, 18)));
    const more =
      names.length > shown.length &&
      h("li", { class: "more" }, `${names.length - shown.length} more not drawn`);
    return [this.picture(HEIGHT, grid, axis, curves), h("ul", { class: "legend" }, keys, more)];
  }

  /**
   * The latest value of each label, largest first.
   * @param {Row[]} rows
   * @returns {Element[]}
   */
  bars(rows) {
    const latest = [
      ...new Map(rows.map((row) => [String(row[this.x.value]), Number(row[this.y.value])])),
    ].sort((a, b) => b[1] - a[1]);
    const shown = latest.slice(0, MOST_BARS);
    const left = 16 + 8 * Math.max(...shown.map(([label]) => shorten(label, 16).length));
    const x = scale(
      Math.min(0, shown[shown.length - 1][1]),
      Math.max(Number.MIN_VALUE, shown[0][1]),
      left,
      this.width - 70,
    );
    const step = Math.min(32, HEIGHT / shown.length);
    const bars = shown.flatMap(([label, value], at) => [
      svg(
        "text",
        { x: left - 10, y: (at + 0.5) * step + 4, "text-anchor": "end" },
        shorten(label, 16),
      ),
      svg("rect", {
        class: "bar",
        x: Math.min(x(0), x(value)),
        y: (at + 0.16) * step,
        width: Math.abs(x(value) - x(0)),
        height: step * 0.68,
        rx: 3,
      }),
      svg("text", { x: Math.max(x(0), x(value)) + 6, y: (at + 0.5) * step + 4 }, figure(value)),
    ]);
    return [
      this.picture(step * shown.length, bars),
      h(
        "p",
        { class: "muted" },
        latest.length > shown.length && `The largest ${shown.length} of ${latest.length}.`,
      ),
    ];
  }
}
