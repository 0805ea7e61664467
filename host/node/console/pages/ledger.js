// Who owes whom. Asking settles with the other entities, so it is done only on request.

import { parseExactly, send } from "../api.js";
import { badge, card, field, h, problem, table, tiles, update } from "../dom.js";
import { bytes, count } from "../format.js";

const DAY = 86_400_000;

/** @param {import("../types").Statement} statement @returns {import("../dom.js").Child[]} */
function present({ balances, accounts, own, prices, records, verified, problems, warnings }) {
  const work = [...accounts, ...(own ? [own] : [])].map((it) => [it.provider, it.payer, String(it.execution_seconds), bytes(Number(it.bytes_relayed)), String(it.amount)]);
  return [
    tiles([["Chains", badge(verified ? "verified" : "failed")], ["Records", count(Number(records))], ["Open balances", count(balances.length)]]),
    ...problems.map((it) => problem(`${it.problem}\nFix: ${it.fix}`)),
    ...warnings.map((it) => h("p", { class: "warning" }, it)),
    card("Balances", table("Balances", ["Debtor", "Creditor", "#Credits"], balances.map((it) => [it.debtor, it.creditor, String(it.amount)]), "Nothing is owed.")),
    card("Work", table("Work", ["Done by", "For", "#CPU seconds", "#Relayed", "#Credits"], work, "No work is on record.")),
    card("Prices", table("Prices", ["Entity", "#A CPU second", "#A megabyte", "Since (UTC)"], prices.map((it) => [it.entity, String(it.cpu_second), String(it.megabyte), it.since.slice(0, 19)]))),
  ];
}

/** @type {import("../types").Page} */
export function ledger(root, signal) {
  const [from, to, body] = [h("input", { type: "date" }), h("input", { type: "date" }), h("div", { class: "stack" })];
  /** @param {Event} [event] */
  const load = async (event) => {
    event?.preventDefault();
    update(body, h("p", { class: "empty", role: "status" }, "Settling with the other entities…"));
    const period = { from: from.value ? from.valueAsNumber * 1000 : null, to: to.value ? (to.valueAsNumber + DAY) * 1000 : null };
    try {
      update(body, present(parseExactly(await (await send("/v1/ledger", { body: { period }, signal })).text())));
    } catch (error) {
      update(body, problem(error));
    }
  };
  root.append(h("div", { class: "title" }, h("h1", {}, "Ledger"), h("form", { class: "controls", onsubmit: load }, field("From", from), field("through", to), h("button", {}, "Show"))), body);
  load();
}
