// The federation's entities, this entity's processors and clients, and invitations.

import { call, fetchStatus, poll } from "../api.js";
import { aside, badge, card, field, h, problem, select, table, update } from "../dom.js";

const HOUR = 3_600_000;
/** @typedef {{name: string, role: string, key: string | null, up: boolean | null}} Member */

/**
 * Each role that can be invited, in words, and who may invite it if not everyone may.
 * @type {[string, string, string[]?][]}
 */
const ROLES = [
  ["entity", "an entity", ["founder", "administrator"]],
  ["administrator", "an administrator", ["founder"]],
  ["processor", "a processor of this entity"],
  ["client", "a client of this entity"],
];

/** @param {string} ownRole @returns {HTMLElement} */
function invitations(ownRole) {
  const allowed = ROLES.filter(([, , inviters]) => inviters?.includes(ownRole) ?? true);
  const role = select(allowed.map(([value, words]) => [value, words]));
  const hours = select(
    [
      ["1", "an hour"],
      ["24", "a day"],
      ["168", "a week"],
    ],
    {},
    "24",
  );
  const outcome = h("div", { role: "status" });
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      const flag = role.value === "entity" ? {} : { [role.value]: true };
      const { token } = await call("/v1/invitations", {
        body: { valid_for_ms: Number(hours.value) * HOUR, ...flag },
      });
      const command = h(
        "textarea",
        { class: "text", readonly: true, rows: 4, "aria-label": "The command that joins" },
        `freshet join ${token} --name NAME`,
      );
      outcome.replaceChildren(
        h("p", { class: "muted" }, "Send this command to the one you invite. It works once."),
        command,
      );
      command.focus();
      command.select();
    } catch (error) {
      outcome.replaceChildren(problem(error));
    }
  };
  return card(
    ["Invitations", ownRole === "entity" && aside("Only an administrator invites entities.")],
    h(
      "form",
      { class: "controls", onsubmit },
      field("Invite", role),
      field("good for", hours),
      h("button", { class: "primary" }, "Create invitation"),
    ),
    outcome,
  );
}

/** @type {import("../types").Page} */
export function members(root, signal) {
  /** @type {Member[]} */
  let all = [];
  /** @type {import("../types").Status | undefined} */
  let status;
  const [inviting, lists, outcome] = [
    h("div"),
    h("div", { class: "stack members" }),
    h("div", { role: "alert" }),
  ];
  const load = async () => {
    [all, status] = await Promise.all([call("/v1/members", { signal }), fetchStatus(signal)]);
    if (!inviting.hasChildNodes()) inviting.append(invitations(ownRole()));
    draw();
  };
  /** @param {Member} member */
  const isPart = ({ role }) => role === "processor" || role === "client";
  /** @param {Member} member */
  const isOwn = (member) => !isPart(member) && member.name === status?.entity;
  const ownRole = () => all.find(isOwn)?.role ?? "entity";
  /** @param {Member} member */
  const remove = (member) => {
    if (!confirm(`Remove ${member.name}? It will need a new invitation to come back.`)) return;
    const role = isPart(member) ? member.role : "entity";
    const path = `/v1/members/${encodeURIComponent(member.name)}?role=${role}`;
    call(path, { method: "DELETE" })
      .then(load)
      .then(
        () => update(outcome),
        (error) => update(outcome, problem(error)),
      );
  };
  /** @param {Member} it */
  const cells = (it) => {
    const engine = !isPart(it) && status?.members.find(({ name }) => name === it.name)?.engine;
    const isRemovable =
      isPart(it) || (ownRole() !== "entity" && it.role !== "founder" && !isOwn(it));
    const button = h(
      "button",
      {
        type: "button",
        class: "quiet danger",
        "aria-label": `Remove ${it.name}`,
        onclick: () => remove(it),
      },
      "Remove",
    );
    const name = [
      h("b", {}, it.name),
      isOwn(it) && h("span", { class: "muted" }, " (this entity)"),
    ];
    return [
      name,
      it.role,
      it.up !== null && badge(it.up ? "up" : "down"),
      engine,
      h("code", {}, it.key),
      isRemovable && button,
    ];
  };
  /** @param {string} title @param {Member[]} some @returns {HTMLElement} */
  const list = (title, some) => {
    const rows = some.filter((it) => it.name.includes(filter.value)).map(cells);
    const headings = ["Name", "Role", "State", "Engine", "Key", "#Action"];
    return card(
      [title, aside(some.length)],
      table(title, headings, rows, some.length ? "None has that name." : "None."),
    );
  };
  const draw = () =>
    update(
      lists,
      list(
        "Entities",
        all.filter((it) => !isPart(it)),
      ),
      list("This entity's other processors, and its clients", all.filter(isPart)),
    );
  const filter = h("input", {
    type: "search",
    "aria-label": "Find a member",
    placeholder: "Find a member",
    oninput: draw,
  });
  root.append(
    h("div", { class: "title" }, h("h1", {}, "Members"), filter),
    inviting,
    outcome,
    lists,
  );
  poll(signal, 5000, load);
}
