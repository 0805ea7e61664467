// Draws a tree: from left to right while it is small, and else as a wheel.

import { h, svg } from "./dom.js";
import { shorten } from "./format.js";

const MOST_ROWS = 20;
const ROW = 46;
/** Room for the names of the root and of the leaves. */
const MARGIN = 120;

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

/**
 * Gives each leaf a row, and each other the middle of its children's.
 * @param {Branch} root
 */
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
  return svg("path", {
    class: branch.weight ? "link live" : "link",
    d: path,
    "stroke-width": (1.25 + 4 * (branch.weight ?? 0)).toFixed(1),
  });
}

/**
 * @param {Placed} placed
 * @param {number[]} at
 * @param {number} radius
 * @param {...SVGElement} labels
 * @returns {SVGElement}
 */
function node({ branch }, [x, y], radius, ...labels) {
  const title = svg(
    "title",
    {},
    [branch.name, branch.note, branch.flow].filter(Boolean).join(" · "),
  );
  return svg(
    "g",
    { class: `node ${branch.kind}`, transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})` },
    title,
    svg("circle", { r: radius }),
    labels,
  );
}

/** @typedef {ReturnType<typeof arrange>} Arrangement */

/** @param {Arrangement} arrangement @returns {[import("./dom.js").Props, SVGElement[]]} */
function sideways({ all, rows, depth }) {
  const hasFlows = all.some((it) => it.branch.weight !== undefined);
  const [step, row] = hasFlows ? [250, rows > 8 ? ROW : 1.5 * ROW] : [110, 0.85 * ROW];
  /** @param {Placed} it */
  const at = (it) => [MARGIN + it.depth * step, 30 + it.row * row];
  const links = all.flatMap((it) => {
    if (!it.parent) return [];
    const [[x1, y1], [x2, y2]] = [at(it.parent), at(it)];
    const path = `M${x1} ${y1}C${x1 + 40} ${y1} ${x1 + 30} ${y2} ${x1 + 80} ${y2}H${x2}`;
    const flow = svg(
      "text",
      { class: "flow", x: x2 - 14, y: y2 + 19, "text-anchor": "end" },
      it.branch.flow,
    );
    return svg(
      "g",
      {},
      link(it, path),
      Boolean(it.branch.weight) && svg("path", { class: "drops", d: path }),
      flow,
    );
  });
  const nodes = all.map((it) => {
    const { name, note, children } = it.branch;
    // Its name keeps clear of the link that bends towards it.
    const isUnder = !hasFlows && it.row > (it.parent?.row ?? 0);
    const [x, y, anchor] = !it.parent
      ? [-15, -1, "end"]
      : children.length
        ? [2, isUnder ? 23 : -13, "end"]
        : [15, 4, "start"];
    const under = svg(
      "text",
      { class: "note", x, y: 14, "text-anchor": anchor },
      !it.parent && note,
    );
    return node(
      it,
      at(it),
      7,
      svg("text", { x, y, "text-anchor": anchor }, shorten(name, 14)),
      under,
    );
  });
  const [width, height] = [2 * MARGIN + depth * step, 60 + (rows - 1) * row];
  return [
    {
      class: width > (hasFlows ? 1000 : 600) ? "tree deep" : "tree",
      width,
      viewBox: `0 0 ${width} ${height}`,
    },
    [...links, ...nodes],
  ];
}

/**
 * Leaves are on the rim, where there is most room.
 * @param {Arrangement} arrangement
 * @returns {[import("./dom.js").Props, SVGElement[]]}
 */
function wheel({ all, rows, depth }) {
  const radius = Math.max(230, depth * 95, rows * 2);
  /** @param {Placed} it */
  const degrees = (it) => (360 * (it.row + 0.5)) / rows - 90;
  /** @param {Placed} it @param {number} [ring] */
  const at = (it, ring = it.branch.children.length ? it.depth : depth) => {
    const angle = (degrees(it) * Math.PI) / 180;
    return [Math.cos(angle), Math.sin(angle)].map((part) =>
      Number(((part * radius * ring) / depth).toFixed(1)),
    );
  };
  const links = all.flatMap((it) => {
    if (!it.parent) return [];
    const between = it.depth - 0.5;
    return link(
      it,
      `M${at(it.parent)}C${at(it.parent, it.depth > 1 ? between : 0)} ${at(it, between)} ${at(it)}`,
    );
  });
  const nodes = all.map((it) => {
    const name = shorten(it.branch.name, 14);
    if (!it.parent)
      return node(
        it,
        at(it),
        8,
        svg("text", { class: "hub", y: -15, "text-anchor": "middle" }, name),
      );
    const [isLeft, isLeaf] = [degrees(it) > 90, it.branch.children.length === 0];
    const [x, anchor] = isLeft === isLeaf ? [-9, "end"] : [9, "start"];
    const transform = `rotate(${(degrees(it) - (isLeft ? 180 : 0)).toFixed(1)})`;
    return node(
      it,
      at(it),
      isLeaf ? 3.2 : 4.5,
      svg("text", { transform, x, y: 3.5, "text-anchor": anchor }, name),
    );
  });
  const reach = radius + 95;
  return [
    {
      class: "tree wheel",
      width: 2 * reach,
      viewBox: `${-reach} ${-reach} ${2 * reach} ${2 * reach}`,
    },
    [...links, ...nodes],
  ];
}

/** @param {Branch} root @param {string} label @returns {HTMLElement} */
export function drawTree(root, label) {
  const arrangement = arrange(root);
  const [props, parts] = (arrangement.rows <= MOST_ROWS ? sideways : wheel)(arrangement);
  return h(
    "div",
    { class: "canvas" },
    svg("svg", { ...props, role: "img", "aria-label": label }, parts),
  );
}
