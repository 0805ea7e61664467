// Builds and updates elements. Text only ever becomes a text node, so none can become markup.

/** @typedef {Node | string | number | null | undefined | false} Child */
/**
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Props
 */

const HANDLERS = /** @type {const} */ (["onclick", "onchange", "oninput", "onsubmit", "onkeydown"]);

/**
 * @template {Element} E
 * @param {E} element
 * @param {Props} props
 * @param {(Child | Child[])[]} children
 * @returns {E}
 */
function fill(element, props, children) {
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat()) {
    if (child !== false && child != null)
      element.append(typeof child === "number" ? String(child) : child);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Props} props
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function h(tag, props = {}, ...children) {
  return fill(document.createElement(tag), props, children);
}

/**
 * @param {string} tag
 * @param {Props} props
 * @param {...(Child | Child[])} children
 * @returns {SVGElement}
 */
export function svg(tag, props = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

/**
 * Gives an element new children in place, which keeps the focus, the selection and the scrolling.
 * An element is made anew if its `data-key` differs.
 * @param {Element} parent
 * @param {...(Child | Child[])} children
 */
export function update(parent, ...children) {
  morph(parent, h("div", {}, ...children));
}

/**
 * @param {Element} parent
 * @param {Element} model
 */
function morph(parent, model) {
  const wanted = [...model.childNodes];
  wanted.forEach((next, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (!(old instanceof Element && next instanceof Element)) {
      if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    } else if (old.getAttribute("data-key") !== next.getAttribute("data-key"))
      old.replaceWith(next);
    else {
      for (const name of old.getAttributeNames())
        if (!next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes)
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(next, name));
      morph(old, next);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * A heading that begins with `#` is that of a column of numbers.
 * @param {string} label
 * @param {string[]} headings
 * @param {(Child | Child[])[][]} rows
 * @param {string} ifEmpty
 * @returns {HTMLElement}
 */
export function table(label, headings, rows, ifEmpty = "None yet.") {
  if (rows.length === 0) return h("p", { class: "empty" }, ifEmpty);
  const align = headings.map((it) => ({ class: it.startsWith("#") && "number" }));
  const head = headings.map((it, at) =>
    h("th", { scope: "col", ...align[at] }, it.replace(/^#/, "")),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, at) => h("td", align[at], cell)),
    ),
  );
  return scroller(label, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * A region that the keyboard can scroll.
 * @param {string} label
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function scroller(label, ...children) {
  return h(
    "div",
    { class: "scroller", tabindex: 0, role: "region", "aria-label": label },
    ...children,
  );
}

/**
 * @param {Child | Child[]} title
 * @param {...(Child | Child[])} children
 * @returns {HTMLElement}
 */
export function card(title, ...children) {
  return h("section", { class: "card" }, h("h2", {}, title), ...children);
}

/**
 * @param {[string, Child][]} figures
 * @returns {HTMLElement}
 */
export function tiles(figures) {
  return h(
    "dl",
    { class: "tiles" },
    figures.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

const GOOD = ["running", "up", "flowing", "verified"];
const BAD = ["failed", "down", "stopped", "retrying", "rolled back"];
const BUSY = [
  "waiting",
  "recovering",
  "connecting",
  "writing",
  "arriving",
  "drained",
  "reconnecting",
  "starting",
];

/**
 * @param {string} state
 * @returns {HTMLElement}
 */
export function badge(state) {
  const tone = GOOD.includes(state)
    ? "good"
    : BAD.includes(state)
      ? "bad"
      : BUSY.includes(state)
        ? "busy"
        : "";
  return h("span", { class: `badge ${tone}` }, state);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @returns {HTMLElement}
 */
export function field(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/**
 * @param {[string, string][]} options each a value and its words
 * @param {Props} props
 * @param {string} [chosen]
 * @returns {HTMLSelectElement}
 */
export function select(options, props = {}, chosen) {
  return h(
    "select",
    props,
    options.map(([value, words]) =>
      h("option", { value, "data-key": value, selected: value === chosen }, words),
    ),
  );
}

/**
 * The node's words, with what they have in backticks set as code.
 * @param {string} text
 * @returns {Child[]}
 */
export function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));
}

/**
 * A message of the node, with its fix on a line of its own.
 * @param {"good" | "busy" | "bad"} tone
 * @param {string} text
 * @returns {HTMLElement}
 */
export function notice(tone, text) {
  const [words, ...fixes] = text.split("\n  fix: ");
  const advice = fixes.map((fix) => h("p", {}, h("b", {}, "Fix: "), prose(fix)));
  return h("div", { class: `notice ${tone}` }, h("p", {}, prose(words)), advice);
}

/** @param {string} text @returns {HTMLElement} */
export function warning(text) {
  return notice("busy", text);
}

/** @param {unknown} error @returns {HTMLElement} */
export function problem(error) {
  return notice("bad", error instanceof Error ? error.message : String(error));
}

/**
 * Beside a card's title.
 * @param {...Child} words
 * @returns {HTMLElement}
 */
export function aside(...words) {
  return h("span", { class: "summary muted" }, ...words);
}
