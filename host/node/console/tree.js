// Draws a tree: from left to right while it is small, and else as a wheel.

import { svg } from "./dom.js";

const MOST_ROWS = 20;
const ROW = 46;
const WIDTH = 900;

/**
 * @typedef {object} Branch
 * @property {string} name
 * @property {Branch[]} children
 * @property {string} kind for the style sheet
 * @property {string} [note] said under its name
 * @property {string} [flow] said of the link from its parent
 * @property {number} [weight] of that link, from 0 to 1
 */
/** @typedef {{branch: Branch, depth: number, row: number, parent?: Placed}} Placed */

/** Gives each leaf a row, and each other the middle of its children's. @param {Branch} root */
function arrange(root) {
  /** @type {Placed[]} */
  const all = [];
  let rows = 0;
  /** @param {Branch} branch @param {Placed} [parent] @returns {number} */
  const place = (branch, parent) => {
    const placed = { branch, depth: parent ? parent.depth + 1 : 0, row: 0, parent };
    all.push(placed);
    const below = branch.children.map((child) => place(child, placed));
    placed.row = below.length ? (below[0] + below[below.length - 1]) / 2 : rows++;
    return placed.row;
  };
  place(root);
  return { all, rows, depth: Math.max(1, ...all.map((it) => it.depth)) };
}

/** @param {Placed} placed @param {string} path @returns {SVGElement} */
function link({ branch }, path) {
  return svg("path", { class: branch.weight ? "link live" : "link", d: path, "stroke-width": (1.25 + 4 * (branch.weight ?? 0)).toFixed(1) });
}

/** @param {Placed} placed @param {number[]} at @param {number} radius @param {...SVGElement} labels @returns {SVGElement} */
function node({ branch }, [x, y], radius, ...labels) {
  const title = svg("title", {}, [branch.name, branch.note, branch.flow].filter(Boolean).join(" · "));
  return svg("g", { class: `node ${branch.kind}`, transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})` }, title, svg("circle", { r: radius }), labels);
}

/** @param {string} name @param {number} most @returns {string} */
function short(name, most) {
  return name.length > most ? `${name.slice(0, most - 1)}…` : name;
}

/** @param {Branch} root @param {string} label @returns {SVGElement} */
export function drawTree(root, label) {
  const { all, rows, depth } = arrange(root);
  const picture = { role: "img", "aria-label": label };
  if (rows <= MOST_ROWS && depth <= 4) {
    /** @param {Placed} it */
    const at = (it) => [130 + (it.depth / depth) * (WIDTH - 280), 34 + it.row * ROW];
    const links = all.flatMap((it) => {
      if (!it.parent) return [];
      const [[x1, y1], [x2, y2]] = [at(it.parent), at(it)];
      const bend = x1 + Math.min(60, (x2 - x1) / 4);
      const flow = svg("text", { class: "flow", x: x2 - 16, y: y2 + 17, "text-anchor": "end" }, it.branch.flow);
      return [link(it, `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${2 * bend - x1} ${y2}H${x2}`), flow];
    });
    const nodes = all.map((it) => {
      const { name, note, children } = it.branch;
      const [x, y, anchor] = !it.parent ? [-15, note ? -2 : 4, "end"] : children.length ? [-4, -12, "end"] : [15, note ? -2 : 4, "start"];
      const under = svg("text", { class: "note", x, y: 13, "text-anchor": anchor }, (!it.parent || !children.length) && note);
      return node(it, at(it), 7, svg("text", { x, y, "text-anchor": anchor }, short(name, 16)), under);
    });
    return svg("svg", { class: "tree", viewBox: `0 0 ${WIDTH} ${22 + rows * ROW}`, ...picture }, links, nodes);
  }
  const radius = Math.max(230, rows * 1.85);
  /** @param {Placed} it @param {number} [ring] */
  const at = (it, ring = it.branch.children.length ? it.depth : depth) => {
    const angle = (2 * Math.PI * (it.row + 0.5)) / rows - Math.PI / 2;
    return [Math.cos(angle), Math.sin(angle)].map((part) => Number(((part * radius * ring) / depth).toFixed(1)));
  };
  const links = all.flatMap((it) => (it.parent ? link(it, `M${at(it.parent)}C${at(it.parent, it.depth - 0.5 * (it.depth > 1 ? 1 : 2))} ${at(it, it.depth - 0.5)} ${at(it)}`) : []));
  const nodes = all.map((it) => {
    const degrees = (360 * (it.row + 0.5)) / rows - 90;
    const isLeft = degrees > 90;
    const isOutward = it.branch.children.length === 0;
    const turned = { transform: `rotate(${(isLeft ? degrees - 180 : degrees).toFixed(1)})`, x: isLeft === isOutward ? -9 : 9, y: 3.5, "text-anchor": isLeft === isOutward ? "end" : "start" };
    return node(it, at(it), it.parent ? (isOutward ? 3.2 : 4.5) : 8, svg("text", it.parent ? turned : { y: -14, "text-anchor": "middle" }, short(it.branch.name, 13)));
  });
  const reach = radius + 90;
  return svg("svg", { class: "tree wheel", viewBox: `${-reach} ${-reach} ${2 * reach} ${2 * reach}`, ...picture }, links, nodes);
}
