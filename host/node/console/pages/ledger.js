// Who owes whom. Asking settles with the other entities, so it is done only on request.

import { parseExactly, send } from "../api.js";
import { badge, card, field, h, problem, table, tiles, update, warning } from "../dom.js";
import { bytes, count, shorten } from "../format.js";

const DAY = 86_400_000;

/**
 * Gives exact numbers as many decimals as the longest has, so that they line up.
 * @param {unknown[]} numbers
 * @returns {(number: unknown) => string}
 */
function aligned(numbers) {
  const most = Math.max(0, ...numbers.map((it) => String(it).split(".")[1]?.length ?? 0));
  return (number) => {
    const [whole, fraction = ""] = String(number).split(".");
    return most ? `${whole}.${fraction.padEnd(most, "0")}` : whole;
  };
}

/** @param {import("../types").Account[]} accounts @returns {HTMLElement} */
function workCard(accounts) {
  const [seconds, credits] = [
    aligned(accounts.map((it) => it.execution_seconds)),
    aligned(accounts.map((it) => it.amount)),
  ];
  const rows = accounts.map((it) => {
    const subjects = new Set([
      ...it.queries.map((line) => line.query),
      ...it.streams.map((line) => line.stream),
    ]);
    return [
      it.provider,
      it.payer,
      shorten([...subjects].join(", "), 80),
      seconds(it.execution_seconds),
      bytes(Number(it.bytes_relayed)),
      credits(it.amount),
    ];
  });
  return card(
    "Work",
    table(
      "Work",
      ["Done by", "For", "Queries and streams", "#CPU seconds", "#Relayed", "#Credits"],
      rows,
      "No work is on record.",
    ),
  );
}

/** @param {import("../types").Statement} statement @returns {import("../dom.js").Child[]} */
function present({
  entity,
  balances,
  accounts,
  own,
  prices,
  records,
  verified,
  problems,
  warnings,
}) {
  const credits = aligned(balances.map((it) => it.amount));
  /** @param {"debtor" | "creditor"} side */
  const total = (side) => {
    const sum = balances.reduce(
      (sum, it) => sum + (it[side] === entity ? Number(it.amount) : 0),
      0,
    );
    const digits = sum < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 };
    return `${sum.toLocaleString("en", digits)} credits`;
  };
  const debts = balances.map((it) => [it.debtor, it.creditor, credits(it.amount)]);
  const tariffs = prices.map((it) => [
    it.entity,
    String(it.cpu_second),
    String(it.megabyte),
    it.since.slice(0, 19),
  ]);
  return [
    tiles([
      [`Owed to ${entity}`, total("creditor")],
      [`Owed by ${entity}`, total("debtor")],
      ["Signed records", count(Number(records))],
      ["Chains of records", badge(verified ? "verified" : "failed")],
    ]),
    ...problems.map((it) => problem(`${it.problem}\n  fix: ${it.fix}`)),
    ...warnings.map(warning),
    h(
      "div",
      { class: "pair" },
      card(
        "Balances",
        table("Balances", ["Debtor", "Creditor", "#Credits"], debts, "Nothing is owed."),
      ),
      card(
        "Prices, in credits",
        table("Prices", ["Entity", "#A CPU second", "#A megabyte", "Since (UTC)"], tariffs),
      ),
    ),
    workCard([...accounts, ...(own ? [own] : [])]),
  ];
}

/** @type {import("../types").Page} */
export function ledger(root, signal) {
  const [from, to, body] = [
    h("input", { type: "date" }),
    h("input", { type: "date" }),
    h("div", { class: "stack" }),
  ];
  /** @param {Event} [event] */
  const load = async (event) => {
    event?.preventDefault();
    update(body, h("p", { class: "empty", role: "status" }, "Settling with the other entities…"));
    const period = {
      from: from.value ? from.valueAsNumber * 1000 : null,
      to: to.value ? (to.valueAsNumber + DAY) * 1000 : null,
    };
    try {
      update(
        body,
        present(
          parseExactly(await (await send("/v1/ledger", { body: { period }, signal })).text()),
        ),
      );
    } catch (error) {
      update(body, problem(error));
    }
  };
  root.append(
    h(
      "div",
      { class: "title" },
      h("h1", {}, "Ledger"),
      h(
        "form",
        { class: "controls", onsubmit: load },
        field("From", from),
        field("through", to),
        h("button", {}, "Show"),
      ),
    ),
    body,
  );
  load();
}
