// One query: why it gives what it gives, where its fragments are, and its moves.

import { call, fetchStatus, parseExactly, poll, queryPath, send } from "../api.js";
import {
  aside,
  badge,
  card,
  field,
  h,
  notice,
  problem,
  prose,
  select,
  table,
  tiles,
  update,
  warning,
} from "../dom.js";
import { highlight } from "../editor.js";
import { ago, bytes, clock, compact, count, percent, several } from "../format.js";
import { Results } from "../results.js";
import { movesCard } from "./queries.js";

const FAULTS = ["failed", "sink", "source", "waiting", "unreachable", "blocked", "recovering"];
const FINE = ["flowing", "keeping_up", "finished", "cancelled"];

/** @typedef {import("../types").Status} Status */
/** @typedef {import("../types").Query} Query */

/** @param {import("../types").Diagnosis} diagnosis @returns {HTMLElement} */
function diagnosisCard({ verdict, cause, inputs, query: { sink } }) {
  const tone = FAULTS.includes(verdict) ? "bad" : FINE.includes(verdict) ? "good" : "busy";
  const rows = inputs.map((it) => [
    it.stream,
    it.owner,
    count(it.rows_published),
    count(it.lag_rows),
    count(it.rows_matched),
    count(it.rows_late),
    it.watermark ?? "–",
    it.closed ? "closed" : ago(it.quiet_for_seconds),
  ]);
  const headings = [
    "Input",
    "Owner",
    "#Published",
    "#Lag",
    "#Matched",
    "#Late",
    "Watermark",
    "Last row",
  ];
  const lastError =
    sink?.last_error &&
    warning(`Its last error, at ${clock(sink.last_error_at ?? 0)} UTC: ${sink.last_error}`);
  return card(
    [
      tone === "good" ? "Diagnosis" : "Why is it silent?",
      aside("A move may restart the counts of matched and late rows."),
    ],
    notice(tone, cause),
    table("Inputs", headings, rows, "It reads no stream."),
    sink &&
      h(
        "p",
        {},
        "Sink ",
        h("b", {}, sink.table),
        " ",
        badge(sink.state),
        ` ${count(sink.written)} written, ${count(sink.backlog)} waiting`,
      ),
    lastError || null,
  );
}

/** @param {import("../types").Fragment} it @returns {HTMLElement} */
function fragment(it) {
  /** @type {[string, string][]} */
  const figures = [
    ["In", `${compact(it.rows_in)}/s`],
    ["Out", `${compact(it.rows_out)}/s`],
    ["Backlog", count(it.backlog)],
    ["State", bytes(it.state_bytes)],
  ];
  return h(
    "div",
    { class: "fragment", "data-key": it.id },
    h(
      "p",
      {},
      h("b", {}, `Fragment ${it.id}`),
      h("span", { class: "muted" }, ` · ${several(it.lanes, "lane")}`),
    ),
    h(
      "ol",
      { class: "operators" },
      it.operators.map((name) => h("li", {}, name)),
    ),
    tiles(figures),
  );
}

/**
 * @param {Status} status
 * @param {Query} query
 * @param {(to: string) => void} move
 * @returns {HTMLElement}
 */
function placementCard(status, query, move) {
  const title = [
    "Fragments",
    query.why && aside(h("span", {}, `On ${query.entity}: `, prose(query.why))),
  ];
  if (query.entity !== status.entity) {
    return card(
      title,
      h(
        "p",
        { class: "empty" },
        `It runs at ${query.entity}, and only that entity's console shows its fragments.`,
      ),
    );
  }
  const processors = status.processors.map((it) => {
    const own = query.fragments.filter((part) => part.processor === it.name);
    const canTake = it.up && !it.drained && own.length < query.fragments.length;
    const load = h(
      "p",
      { class: "muted load" },
      h("meter", { value: it.load, "aria-label": "Load" }),
      `${percent(it.load)} load, backlog ${count(it.backlog)}`,
    );
    const button = h(
      "button",
      {
        type: "button",
        "aria-disabled": !canTake && "true",
        "aria-label": `Move it to ${it.name}`,
        onclick: () => canTake && move(it.name),
      },
      "Move here",
    );
    const heading = h(
      "h3",
      {},
      it.name,
      badge(it.drained ? "drained" : it.up ? "up" : "down"),
      button,
    );
    return h(
      "div",
      { class: "processor", role: "group", "aria-label": `Processor ${it.name}` },
      heading,
      load,
      own.length ? own.map(fragment) : h("p", { class: "empty" }, "No fragment of this query."),
    );
  });
  return card(title, h("div", { class: "processors" }, processors));
}

/**
 * A query's text, and its table on request, as that may be large. Only the entity that asked has them.
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<HTMLElement[]>}
 */
async function textAndTable(name, signal) {
  /** @type {import("../types").Description} */
  const { sql, updating } = await call(queryPath(name), { signal });
  const rows = h("div");
  const onclick = async () => {
    try {
      /** @type {import("../types").Table} */
      const now = parseExactly(await (await send(`${queryPath(name)}/table`, { signal })).text());
      rows.replaceChildren(Results.ofSnapshot(now, "Results so far", !updating).element);
    } catch (error) {
      rows.replaceChildren(problem(error));
    }
    rows.scrollIntoView({ block: "nearest" });
  };
  const button = h("div", {}, h("button", { type: "button", onclick }, "Show its results so far"));
  return [card("SQL", h("pre", { class: "text" }, highlight(sql)), button), rows];
}

/** @type {import("../types").Page} */
export function query(root, signal, name) {
  const [heading, actions, outcome, body, text] = [
    h("h1", {}, name),
    h("div", { class: "controls" }),
    h("div", { role: "status" }),
    h("div", { class: "stack" }),
    h("div", { class: "stack" }),
  ];
  root.append(h("div", { class: "title" }, heading, actions), outcome, body, text);
  /** @param {string} doing @param {Promise<unknown>} request */
  const act = (doing, request) => {
    update(outcome, h("p", { class: "muted" }, doing));
    request.then(
      () => update(outcome),
      (error) => update(outcome, problem(error)),
    );
  };
  /** @param {string} to */
  const move = (to) =>
    act(`Moving it to ${to}…`, call(`${queryPath(name)}/move`, { body: { to } }));

  poll(signal, 700, async () => {
    /** @type {[Status, import("../types").Diagnosis]} */
    const [status, diagnosis] = await Promise.all([
      fetchStatus(signal),
      call(`${queryPath(name)}/diagnosis`, { signal }),
    ]);
    const it =
      status.queries.find(
        (other) =>
          other.name === diagnosis.query.name && other.asked_by === diagnosis.query.asked_by,
      ) ?? diagnosis.query;
    const isLive = !["finished", "failed", "cancelled"].includes(it.state);
    const others = status.members.filter((member) => member.up && member.name !== it.entity);
    /** @param {SubmitEvent & {target: HTMLFormElement}} event */
    const onsubmit = (event) => {
      event.preventDefault();
      move(String(new FormData(event.target).get("to")));
    };
    const cancel = () =>
      confirm(`Cancel ${it.name}?`) &&
      act("Cancelling it…", call(queryPath(name), { method: "DELETE" }));
    document.title = `${it.name} · Freshet`;
    update(heading, it.name, badge(it.state));
    update(
      actions,
      isLive &&
        others.length > 0 &&
        h(
          "form",
          { class: "controls", onsubmit },
          field(
            "To entity",
            select(
              others.map((member) => [member.name, member.name]),
              { name: "to" },
            ),
          ),
          h("button", {}, "Move"),
        ),
      isLive &&
        it.asked_by === status.entity &&
        h("button", { type: "button", class: "danger", onclick: cancel }, "Cancel query"),
    );
    update(
      body,
      tiles([
        ["Asked by", it.asked_by],
        ["Runs on", it.entity],
        ["Engine", it.engine],
        ["Results", count(it.results)],
        ["Last result", ago(diagnosis.silent_for_seconds)],
        ["PR", it.pr?.toFixed(2) ?? "–"],
      ]),
      diagnosisCard(diagnosis),
      isLive && placementCard(status, it, move),
      movesCard(status.moves.filter((other) => other.query === it.name)),
    );
    if (it.asked_by === status.entity && !text.hasChildNodes())
      text.append(...(await textAndTable(name, signal)));
  });
}
