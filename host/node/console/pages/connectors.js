// This entity's sources and sinks, with what is wrong with each.

import { fetchStatus, poll } from "../api.js";
import { badge, card, h, problem, table, update, warning } from "../dom.js";
import { count } from "../format.js";
import { queryLink } from "./queries.js";

/** @param {import("../types").Health} health @returns {import("../dom.js").Child[]} */
function trouble({ error, last_bad_message: bad }) {
  return [
    error && problem(error),
    bad && !error?.includes(bad) && warning(`Last bad message: ${bad}`),
  ];
}

/** @type {import("../types").Page} */
export function connectors(root, signal) {
  const body = h("div", { class: "stack" });
  root.append(h("div", { class: "title" }, h("h1", {}, "Connectors")), body);
  poll(signal, 1000, async () => {
    const status = await fetchStatus(signal);
    const kinds = new Map(status.connectors.map((it) => [it.table, it.connector]));
    const sinks = status.queries.flatMap(({ name, sink }) =>
      sink
        ? [
            [
              sink.table,
              kinds.get(sink.table) ?? "stream",
              queryLink(name),
              badge(sink.state),
              count(sink.written),
              count(sink.backlog),
              trouble(sink),
            ],
          ]
        : [],
    );
    const sources = status.connectors.flatMap(({ table: name, connector, source: it }) =>
      it && it.state !== "idle"
        ? [
            [
              name,
              connector,
              badge(it.state),
              count(it.rows),
              count(it.backlog),
              count(it.bad_messages),
              trouble(it),
            ],
          ]
        : [],
    );
    const unused = [...kinds].filter(
      ([name]) => ![...sources, ...sinks].some(([used]) => used === name),
    );
    const hint = "None. A table with a connector becomes a source when a query reads it.";
    update(
      body,
      card(
        "Sources",
        table(
          "Sources",
          ["Table", "Connector", "State", "#Rows", "#Backlog", "#Bad", "Trouble"],
          sources,
          hint,
        ),
      ),
      card(
        "Sinks",
        table(
          "Sinks",
          ["Table", "Connector", "Query", "State", "#Written", "#Waiting", "Trouble"],
          sinks,
          "None. INSERT INTO starts one.",
        ),
      ),
      unused.length > 0 &&
        card("Not in use", table("Tables that are not in use", ["Table", "Connector"], unused)),
    );
  });
}
