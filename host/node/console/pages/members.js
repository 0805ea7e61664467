// The federation's entities, this entity's processors and clients, and invitations.

import { call, poll } from "../api.js";
import { badge, card, field, h, problem, select, table, update } from "../dom.js";

const HOUR = 3_600_000;
/** @typedef {{name: string, role: string, key: string | null, up: boolean | null}} Member */

/** @returns {HTMLElement} */
function invitations() {
  const role = select([["entity", "an entity"], ["administrator", "an administrator"], ["processor", "a processor of this entity"], ["client", "a client of this entity"]]);
  const hours = select([["1", "an hour"], ["24", "a day"], ["168", "a week"]], {}, "24");
  const outcome = h("div", { role: "status" });
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      const flag = role.value === "entity" ? {} : { [role.value]: true };
      const { token } = await call("/v1/invitations", { body: { valid_for_ms: Number(hours.value) * HOUR, ...flag } });
      const command = h("textarea", { class: "text", readonly: true, rows: 4, "aria-label": "The command that joins" }, `freshet join ${token} --name NAME`);
      outcome.replaceChildren(h("p", { class: "muted" }, "Send this command to the one you invite. It works once."), command);
      command.focus();
      command.select();
    } catch (error) {
      outcome.replaceChildren(problem(error));
    }
  };
  return card("Invite", h("form", { class: "controls", onsubmit }, field("Invite", role), field("good for", hours), h("button", { class: "primary" }, "Create invitation")), outcome);
}

/** @type {import("../types").Page} */
export function members(root, signal) {
  /** @type {Member[]} */
  let all = [];
  const [lists, outcome] = [h("div", { class: "stack" }), h("div", { role: "alert" })];
  const load = async () => {
    all = await call("/v1/members", { signal });
    draw();
  };
  /** @param {Member} member */
  const isPart = ({ role }) => role === "processor" || role === "client";
  /** @param {Member} member */
  const remove = (member) => {
    if (!confirm(`Remove ${member.name}? It will need a new invitation to come back.`)) return;
    const path = `/v1/members/${encodeURIComponent(member.name)}?role=${isPart(member) ? member.role : "entity"}`;
    call(path, { method: "DELETE" }).then(load).then(() => update(outcome), (error) => update(outcome, problem(error)));
  };
  /** @param {string} title @param {Member[]} some @returns {HTMLElement} */
  const list = (title, some) => {
    const rows = some.filter((it) => it.name.includes(filter.value)).map((it) => [
      h("b", {}, it.name), it.role, it.up !== null && badge(it.up ? "up" : "down"), h("code", {}, it.key),
      it.role !== "founder" && h("button", { type: "button", class: "quiet danger", "aria-label": `Remove ${it.name}`, onclick: () => remove(it) }, "Remove"),
    ]);
    return card([title, h("span", { class: "summary muted" }, some.length)], table(title, ["Name", "Role", "State", "Key", "#Action"], rows, "None."));
  };
  const draw = () => update(lists, list("This entity's other processors, and its clients", all.filter(isPart)), list("Entities", all.filter((it) => !isPart(it))));
  const filter = h("input", { type: "search", "aria-label": "Find a member", placeholder: "Find a member", oninput: draw });
  root.append(h("div", { class: "title" }, h("h1", {}, "Members"), filter), invitations(), outcome, lists);
  poll(signal, 5000, load);
}
