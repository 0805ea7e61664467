// Stands in for a federation of 200. The browser gets a real node's answers, widened on their way.

export const SIZE = 200;
const FANOUT = 8;
const CLUSTER = 6;
const TRADES = ["bank", "broker", "fund", "insurer", "lab", "news", "utility"];

function widen(members, make) {
  const names = Array.from({ length: SIZE }, (_, at) => `${TRADES[at % TRADES.length]}-${at}`);
  return names.map((name, at) => members[at] ?? make(name, at % 41 !== 0));
}

function clusters(names, level = 0) {
  const own = [];
  for (let at = 0; at < names.length; at += CLUSTER) {
    own.push({ level, leader: names[at], members: names.slice(at, at + CLUSTER) });
  }
  return own.length === 1
    ? own
    : [
        ...clusters(
          own.map((it) => it.leader),
          level + 1,
        ),
        ...own,
      ];
}

function status(real) {
  const members = widen(real.members, (name, up) => ({ ...real.members[0], name, up }));
  const trees = real.trees.map((tree) => {
    const names = [...new Set([tree.owner, ...members.map((it) => it.name)])];
    const links = names.slice(1).map((child, at) => {
      const rows = Math.floor(tree.rows * (at < 3 * FANOUT ? 0.8 : 0.1 / (1 + (at % 5))));
      return { parent: names[Math.floor(at / FANOUT)], child, rows, bytes: 9 * rows };
    });
    return { ...tree, members: links.length, links };
  });
  const coordinator = { clusters: clusters(members.map((it) => it.name)), complete: true };
  return { ...real, members, trees, coordinator };
}

function members(real) {
  const isEntity = (it) => it.role !== "processor";
  const entities = widen(real.filter(isEntity), (name, up) => ({
    ...real[0],
    role: "entity",
    name,
    up,
  }));
  return [...entities, ...real.filter((it) => !isEntity(it))];
}

function ledger(real) {
  const prices = widen(real.prices, (entity) => ({ ...real.prices[0], entity }));
  const others = prices.filter((it) => it.entity !== real.entity);
  const balances = others.map((it, at) => ({
    debtor: it.entity,
    creditor: real.entity,
    amount: (at + 1) / 8,
  }));
  return { ...real, prices, balances };
}

export async function addCrowd(page) {
  for (const [name, change] of Object.entries({ status, members, ledger })) {
    await page.context().route(
      (url) => url.pathname === `/v1/${name}`,
      async (route) => route.fulfill({ json: change(await (await route.fetch()).json()) }),
    );
  }
}
