// The coordinator tree, and each stream's tree with what flows down it.

import { call, poll } from "../api.js";
import { card, h, problem, table, tiles, update } from "../dom.js";
import { bytes, compact, count, percent } from "../format.js";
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
  return (name) => [name === status.entity && "own", down.has(name) && "down", wanted && name.includes(wanted) && "found"].filter(Boolean).join(" ");
}

/** @param {Status} status @param {(name: string) => string} kind @returns {HTMLElement} */
function coordinators({ coordinator: { clusters, complete } }, kind) {
  /** @param {string} name @param {number} level @returns {Branch} */
  const branch = (name, level) => {
    const members = clusters.find((it) => it.level === level && it.leader === name)?.members ?? [];
    const note = members.length ? `leads level ${level}` : undefined;
    return { name, note, kind: `${kind(name)} ${note ? "leader" : ""}`, children: members.map((member) => branch(member, level - 1)) };
  };
  const [top] = clusters;
  return card(
    ["Coordinator tree", h("span", { class: "summary muted" }, "It decides where each query runs.")],
    top ? drawTree(branch(top.leader, top.level), "The coordinator tree") : h("p", { class: "empty" }, "It has yet to form."),
    !complete && h("p", { class: "warning" }, "A leader did not answer, so clusters may be missing."),
  );
}

/** What each link, and the stream as a whole, has carried a second. @param {Tree} tree @param {Look[]} looks */
function rates(tree, looks) {
  /** @param {Look} look */
  const treeIn = (look) => look.status.trees.find((it) => it.stream === tree.stream && it.owner === tree.owner);
  const [first, last] = [looks.find(treeIn) ?? looks[0], looks[looks.length - 1]];
  const [earlier, seconds] = [treeIn(first), (last.at - first.at) / 1000];
  /** @param {number | null | undefined} then @param {number | null} now */
  const rate = (then, now) => (then == null || now == null || now < then || seconds === 0 ? null : (now - then) / seconds);
  const before = new Map(earlier?.links.map((it) => [it.child, it]));
  const links = tree.links.map((it) => ({ ...it, rowRate: rate(before.get(it.child)?.rows, it.rows), byteRate: rate(before.get(it.child)?.bytes, it.bytes) }));
  const published = rate(earlier?.rows, tree.rows);
  return { links, published, whole: (published ?? 0) * (tree.row_bytes ?? 0) };
}

/** @param {Tree} tree @param {Look[]} looks @param {(name: string) => string} kind @param {string} wanted @returns {HTMLElement} */
function stream(tree, looks, kind, wanted) {
  const { links, published, whole } = rates(tree, looks);
  const measured = links.flatMap((it) => it.byteRate ?? []);
  const [carried, busiest] = [measured.reduce((sum, it) => sum + it, 0), Math.max(1, ...measured)];
  /** @param {number | null} sent @param {number} copies */
  const saved = (sent, copies) => percent(sent == null || !whole || !copies ? null : 1 - sent / (whole * copies));
  const undrawn = new Set(links);
  /** @param {string} name @returns {Branch} */
  const branch = (name) => {
    const own = [...undrawn].filter((it) => it.parent === name && undrawn.delete(it)).sort((a, b) => a.child.localeCompare(b.child));
    const children = own.map((it) => {
      const flow = it.rowRate == null ? undefined : `${compact(it.rowRate)} rows/s · ${bytes(it.byteRate)}/s`;
      return { ...branch(it.child), flow, weight: it.rowRate ? (it.byteRate ?? 0) / busiest / (links.length > 30 ? 2 : 1) : 0 };
    });
    return { name, children, kind: `${kind(name)} ${name === tree.owner ? "leader" : ""}`, note: name === tree.owner ? "owner" : undefined };
  };
  const rows = links.filter((it) => it.child.includes(wanted) || it.parent.includes(wanted));
  const cells = rows.map((it) => [it.child, it.parent, compact(it.rowRate), bytes(it.byteRate), saved(it.byteRate, 1), bytes(it.bytes)]);
  return card(
    [h("span", {}, h("span", { class: "muted" }, "Stream "), tree.stream), h("span", { class: "summary muted" }, "The saving is against a whole, unpacked copy for each reader.")],
    tiles([["Readers", count(tree.members)], ["Published", `${compact(published)} rows/s`], ["On all links", `${bytes(measured.length ? carried : null)}/s`], ["Traffic saved", saved(carried, measured.length)]]),
    tree.error ? problem(tree.error) : null,
    drawTree(branch(links[0]?.parent ?? tree.owner), `The tree of ${tree.stream}. The table that follows has its links.`),
    table(`Links of ${tree.stream}`, ["Reader", "Fed by", "#Rows/s", "#Bytes/s", "#Saved", "#Received"], cells, "No reader has that name."),
  );
}

/** @type {import("../types").Page} */
export function map(root, signal) {
  /** @type {Look[]} */
  let looks = [];
  let chosen = "";
  const body = h("div", { class: "stack" });
  const draw = () => {
    const status = looks.at(-1)?.status;
    if (!status) return;
    const kind = kinds(status, filter.value);
    const tree = status.trees.find((it) => it.stream === chosen) ?? status.trees[0];
    const tabs = status.trees.map((it) => {
      const onclick = () => {
        chosen = it.stream;
        draw();
      };
      return h("button", { type: "button", "aria-pressed": String(it === tree), onclick }, it.stream);
    });
    const levels = (status.coordinator.clusters[0]?.level ?? -1) + 1;
    const up = `${count(status.members.filter((it) => it.up).length)} of ${count(status.members.length)}`;
    update(
      body,
      tiles([["Entities up", up], ["Coordinator levels", count(levels)], ["Streams", count(status.catalog.length)], ["Shared now", count(status.trees.length)]]),
      h("div", { class: "controls", role: "group", "aria-label": "Streams", hidden: tabs.length < 2 }, tabs),
      tree ? stream(tree, looks, kind, filter.value) : card("Streams", h("p", { class: "empty" }, "No stream is being read by another entity.")),
      coordinators(status, kind),
    );
  };
  const filter = h("input", { type: "search", "aria-label": "Find an entity", placeholder: "Find an entity", oninput: draw });
  root.append(h("div", { class: "title" }, h("h1", {}, "Map"), filter), body);
  poll(signal, 1500, async () => {
    const status = await call("/v1/status?reach=federation", { signal });
    looks = [...looks.slice(1 - LOOKS), { at: performance.now(), status }];
    draw();
  });
}
