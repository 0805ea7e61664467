// A text area over a coloured copy of its text, in which an error is underlined at its place.

import { h, update } from "./dom.js";

const KEYWORDS = new Set(
  `ADD ALL ALTER AND AS ASC BETWEEN BY CASE CAST CREATE CROSS DAY DESC DESCRIBE DESCRIPTOR
   DISTINCT DROP ELSE END EXISTS EXPLAIN FOR FROM FULL GRANT GROUP HAVING HOUR IF IN INSERT
   INTERVAL INTO IS JOIN KEY LEFT LIKE LIMIT MINUTE NOT NULL ON OR ORDER OVER PARTITION PRIMARY
   REVOKE RIGHT SECOND SELECT SET SHOW TABLE TABLES THEN UNION VALUES VIEW WATERMARK WHEN WHERE
   WITH`.split(/\s+/),
);
const TOKEN = /(--.*|\/\*[\s\S]*?\*\/)|('[^']*'?)|(\b\d+\.?\d*)|(\w+)(?=(\()?)|`[^`]*`|\s+|./gu;

/** @param {string} text @returns {(string | HTMLElement)[]} */
export function highlight(text) {
  return [...text.matchAll(TOKEN)].map(([token, comment, string, number, word, call]) => {
    const kind = comment
      ? "comment"
      : string
        ? "string"
        : number
          ? "digits"
          : word && KEYWORDS.has(word.toUpperCase())
            ? "keyword"
            : call && "call";
    return kind ? h("span", { class: kind }, token) : token;
  });
}

export class Editor {
  /** @param {() => void} run @param {(text: string) => void} changed */
  constructor(run, changed) {
    this.changed = changed;
    this.copy = h("pre", { "aria-hidden": "true" });
    this.input = h("textarea", {
      "aria-label": "SQL",
      "aria-describedby": "sql-error",
      spellcheck: "false",
      autocapitalize: "off",
      oninput: () => this.draw(),
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
        event.preventDefault();
        run();
      },
    });
    this.element = h("div", { class: "editor" }, this.copy, this.input);
  }

  get text() {
    return this.input.value;
  }

  set text(text) {
    this.input.value = text;
    this.draw();
  }

  /**
   * At the caret.
   * @param {string} text
   */
  insert(text) {
    this.input.setRangeText(text, this.input.selectionStart, this.input.selectionEnd, "end");
    this.input.focus();
    this.draw();
  }

  draw() {
    update(this.copy, highlight(this.text), "\n");
    this.input.removeAttribute("aria-invalid");
    this.changed(this.text);
  }

  /**
   * Its column and width are in characters.
   * @param {import("./types").Place} place
   */
  mark({ line, column, width }) {
    const lines = this.text.split("\n");
    const before = [
      ...lines.slice(0, line - 1),
      [...(lines[line - 1] ?? "")].slice(0, column - 1).join(""),
    ].join("\n");
    const wrong = [...this.text.slice(before.length)].slice(0, width).join("");
    const after = this.text.slice(before.length + wrong.length);
    update(this.copy, highlight(before), h("mark", {}, wrong || " "), highlight(after), "\n");
    this.input.setAttribute("aria-invalid", "true");
    this.input.focus();
    this.input.setSelectionRange(before.length, before.length);
  }
}
