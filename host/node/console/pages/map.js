// The coordinator tree, and each stream's tree with what flows down it.

import { fetchStatus, poll } from "../api.js";
import { aside, card, field, h, problem, select, table, tiles, update, warning } from "../dom.js";
import { byName, bytes, compact, count, percent, several } from "../format.js";
import { drawTree } from "../tree.js";

/** Rates are over the last so many looks. */
const LOOKS = 5;

/** @typedef {import("../types").Status} Status */
/** @typedef {import("../types").Tree} Tree */
/** @typedef {import("../tree.js").Branch} Branch */
/** @typedef {{at: number, status: Status}} Look */

/** @param {Status} status @param {string} wanted @returns {(name: string) => string} */
function kinds(status, wanted) {
  const down = new Set(status.members.filter((it) => !it.up).map((it) => it.name));
  return (name) =>
    [
      name === status.entity && "own",
      down.has(name) && "down",
      wanted && name.includes(wanted) && "found",
    ]
      .filter(Boolean)
      .join(" ");
}

/**
 * @param {Status} status
 * @param {(name: string) => string} kind
 * @param {string} wanted
 * @returns {HTMLElement}
 */
function coordinators({ coordinator: { clusters, complete } }, kind, wanted) {
  /** @param {string} name @param {number} level @returns {Branch} */
  const branch = (name, level) => {
    const members = clusters.find((it) => it.level === level && it.leader === name)?.members ?? [];
    const note = members.length ? `leads level ${level}` : undefined;
    return {
      name,
      note,
      kind: `${kind(name)} ${note ? "leader" : ""}`,
      children: members.map((member) => branch(member, level - 1)),
    };
  };
  const [top] = clusters;
  const found = clusters.filter((it) => it.members.some((name) => name.includes(wanted)));
  const rows = found.map((it) => [it.level, it.leader, it.members.join(", ")]);
  return card(
    ["Coordinator tree", aside("It decides where each query runs.")],
    !complete && warning("A leader did not answer, so clusters may be missing."),
    top &&
      drawTree(
        branch(top.leader, top.level),
        "The coordinator tree. The table that follows has its clusters.",
      ),
    table(
      "Clusters",
      ["Level", "Leader", "Members"],
      rows,
      top ? "No entity has that name." : "It has yet to form.",
    ),
  );
}

/**
 * What each link, and the stream as a whole, has carried a second.
 * @param {Tree} tree
 * @param {Look[]} looks
 */
function rates(tree, looks) {
  /** @param {Look} look */
  const treeIn = (look) =>
    look.status.trees.find((it) => it.stream === tree.stream && it.owner === tree.owner);
  const [first, last] = [looks.find(treeIn) ?? looks[0], looks[looks.length - 1]];
  const [earlier, seconds] = [treeIn(first), (last.at - first.at) / 1000];
  /** @param {number | null | undefined} then @param {number | null} now */
  const rate = (then, now) =>
    then == null || now == null || now < then || seconds === 0 ? null : (now - then) / seconds;
  const before = new Map(earlier?.links.map((it) => [it.child, it]));
  const links = tree.links.map((it) => ({
    ...it,
    rowRate: rate(before.get(it.child)?.rows, it.rows),
    byteRate: rate(before.get(it.child)?.bytes, it.bytes),
  }));
  const published = rate(earlier?.rows, tree.rows);
  return { links, published, whole: (published ?? 0) * (tree.row_bytes ?? 0) };
}

/**
 * @param {Tree} tree
 * @param {Look[]} looks
 * @param {(name: string) => string} kind
 * @param {string} wanted
 * @returns {HTMLElement}
 */
function stream(tree, looks, kind, wanted) {
  const { links, published, whole } = rates(tree, looks);
  const measured = links.flatMap((it) => it.byteRate ?? []);
  const [carried, busiest] = [measured.reduce((sum, it) => sum + it, 0), Math.max(1, ...measured)];
  /** @param {number | null} sent @param {number} copies */
  const saved = (sent, copies) =>
    percent(sent == null || !whole || !copies ? null : Math.max(0, 1 - sent / (whole * copies)));
  // Each link is drawn once, so a survey taken while the tree changes cannot make a loop.
  const undrawn = new Set(links);
  /** @param {string} name @returns {Branch} */
  const branch = (name) => {
    const own = [...undrawn]
      .filter((it) => it.parent === name && undrawn.delete(it))
      .sort((a, b) => byName(a.child, b.child));
    const children = own.map((it) => {
      const flow =
        it.rowRate == null ? undefined : `${compact(it.rowRate)} rows/s · ${bytes(it.byteRate)}/s`;
      return {
        ...branch(it.child),
        flow,
        weight: it.rowRate ? (it.byteRate ?? 0) / busiest / (links.length > 30 ? 2 : 1) : 0,
      };
    });
    return {
      name,
      children,
      kind: `${kind(name)} ${name === tree.owner ? "leader" : ""}`,
      note: name === tree.owner ? "owner" : undefined,
    };
  };
  const rows = links
    .filter((it) => it.child.includes(wanted) || it.parent.includes(wanted))
    .sort((a, b) => byName(a.child, b.child));
  const cells = rows.map((it) => [
    it.child,
    it.parent,
    compact(it.rowRate),
    bytes(it.byteRate),
    saved(it.byteRate, 1),
    bytes(it.bytes),
  ]);
  return card(
    [
      h("span", {}, h("span", { class: "muted" }, "Stream "), tree.stream),
      aside("The saving is against a whole, unpacked copy for each reader."),
    ],
    tiles([
      ["Readers", count(tree.members)],
      ["Published", `${compact(published)} rows/s`],
      ["On all links", `${bytes(measured.length ? carried : null)}/s`],
      ["Traffic saved", saved(carried, measured.length)],
    ]),
    tree.error ? problem(tree.error) : null,
    links.length < tree.members &&
      !tree.error &&
      warning(`Only ${count(links.length)} of its readers are shown and counted.`),
    drawTree(
      branch(links[0]?.parent ?? tree.owner),
      `The tree of ${tree.stream}. The table that follows has its links.`,
    ),
    table(
      `Links of ${tree.stream}`,
      ["Reader", "Fed by", "#Rows/s", "#Bytes/s", "#Saved", "#Received"],
      cells,
      "No reader has that name.",
    ),
  );
}

/** @type {import("../types").Page} */
export function map(root, signal) {
  /** @type {Look[]} */
  let looks = [];
  const [summary, body] = [aside(), h("div", { class: "maps" })];
  const draw = () => {
    const status = looks.at(-1)?.status;
    if (!status) return;
    const [wanted, up] = [filter.value, status.members.filter((it) => it.up).length];
    const kind = kinds(status, wanted);
    const tree = status.trees.find((it) => it.stream === chosen.value) ?? status.trees[0];
    update(
      chosen,
      status.trees.map((it) => h("option", { value: it.stream }, it.stream)),
    );
    chosen.value = tree?.stream ?? "";
    chooser.hidden = status.trees.length < 2;
    update(summary, `${count(up)} of ${several(status.members.length, "entity", "entities")} up`);
    update(
      body,
      tree
        ? stream(tree, looks, kind, wanted)
        : card("Streams", h("p", { class: "empty" }, "No stream is being read by another entity.")),
      coordinators(status, kind, wanted),
    );
  };
  const chosen = select([], { onchange: draw });
  const chooser = field("Stream", chosen);
  chooser.hidden = true;
  const filter = h("input", {
    type: "search",
    "aria-label": "Find an entity",
    placeholder: "Find an entity",
    oninput: draw,
  });
  const keys = [
    ["own", "this entity"],
    ["leader", "owner or leader"],
    ["down", "down"],
  ].map(([kind, words]) => h("li", { class: kind }, words));
  const controls = h(
    "div",
    { class: "controls" },
    h("ul", { class: "legend" }, keys),
    chooser,
    filter,
  );
  root.append(h("div", { class: "title" }, h("h1", {}, "Map"), summary, controls), body);
  poll(signal, 1500, async () => {
    const status = await fetchStatus(signal, "federation");
    looks = [...looks.slice(1 - LOOKS), { at: performance.now(), status }];
    draw();
  });
}
