// The console that the binary serves, in Chromium, on a live federation of three entities.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { cells, launch, open, photograph, rows, run, tabTo, visit } from "./browser.js";
import { addCrowd, SIZE } from "./crowd.js";
import { Federation } from "./federation.js";

const TICKER = `
  CREATE TABLE trades (
    symbol STRING, price DECIMAL(6, 2), size INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
  CREATE TABLE feed (symbol STRING, price DECIMAL(6, 2), size INT, ts TIMESTAMP(3)) WITH (
    'connector' = 'datagen', 'rows-per-second' = '500',
    'fields.symbol.values' = 'ACME,BOLT,CORE,DUNE',
    'fields.price.min' = '90', 'fields.price.max' = '110',
    'fields.size.min' = '1', 'fields.size.max' = '100');
  INSERT INTO trades SELECT * FROM feed`;
const AVERAGES = `SELECT window_end, symbol, AVG(price) AS price, SUM(size) AS volume
FROM TABLE(TUMBLE(TABLE trades, DESCRIPTOR(ts), INTERVAL '1' SECOND))
GROUP BY window_start, window_end, symbol`;
const MARKUP = '<img src="x" onerror="alert(1)"><b>bold</b>';

describe("the console", () => {
  let browser, federation, exchange, analytics, processor;

  const at = async (node, work, expected) =>
    visit(browser, await node.run("console"), work, expected);
  const keep = (node, name, host, sql) => node.sql(sql, "--detach", "--name", name, "--on", host);
  const declare = (node, table) => node.sql(`CREATE TABLE ${table} WITH ('format' = 'json')`);

  before(async () => {
    browser = await launch();
    federation = await Federation.create();
    exchange = await federation.add("exchange", ["init"]);
    analytics = await federation.invite(exchange, "analytics");
    processor = await federation.invite(analytics, "analytics-2", "processor");
    const broker = await federation.invite(exchange, "broker");
    await keep(exchange, "ticker", "exchange", TICKER);
    await keep(analytics, "averages", "analytics", AVERAGES);
    await keep(broker, "acme", "broker", "SELECT price FROM trades WHERE symbol = 'ACME'");
  });

  after(() => Promise.all([browser?.close(), federation?.close()]));

  test("refuses a wrong token, and takes the right one", () =>
    visit(
      browser,
      exchange.url,
      async (page) => {
        await page.getByLabel("Token").fill("wrong");
        await page.keyboard.press("Enter");
        await page.getByText("That is not this node's token.").waitFor();
        assert.equal(await page.getByRole("link").count(), 0);
        await photograph(page, "sign-in");
        await page.getByLabel("Token").fill(await exchange.run("token"));
        await page.keyboard.press("Enter");
        await page.getByRole("button", { name: "trades exchange" }).waitFor();
      },
      /401/,
    ));

  test("signs in by its address, and takes the token out of that", () =>
    at(processor, async (page) => {
      await page.getByText("analytics · analytics-2").waitFor();
      assert.equal(page.url(), `${processor.url}/#/sql`);
    }));

  test("shows live results as a table and lines, and cancels the query on Stop", () =>
    at(analytics, async (page) => {
      await run(page, AVERAGES);
      await rows(page, "Results").nth(15).waitFor();
      const chart = page.getByRole("img", { name: "price over window_end" });
      assert.equal(await chart.locator("polyline").count(), 4);
      await photograph(page, "sql");
      const name = await page.getByRole("heading").getByRole("link").innerText();
      await page.getByRole("button", { name: "Stop" }).click();
      await open(page, "Queries");
      await rows(page, "Queries")
        .filter({ hasText: `${name}cancelled` })
        .waitFor();
      await photograph(page, "queries");
    }));

  test("applies the changes of an updating result, and keeps every digit", () =>
    at(analytics, async (page) => {
      await declare(exchange, "scores (team STRING, points BIGINT)");
      await exchange.publish("scores", [
        { team: "reds", points: 2 },
        { team: "blues", points: 3 },
      ]);
      await page.getByLabel("Read").selectOption("start");
      await run(
        page,
        `SELECT team, SUM(points) AS total, MAX(points) + 9007199254740990 AS big
FROM scores GROUP BY team ORDER BY total DESC LIMIT 5`,
      );
      await cells(page, "Results", 2);
      await exchange.publish("scores", [{ team: "reds", points: 5 }]);
      await page.getByRole("cell", { name: "7", exact: true }).waitFor();
      assert.deepEqual(await cells(page, "Results", 2), [
        ["reds", "7", "9007199254740995"],
        ["blues", "3", "9007199254740993"],
      ]);
      assert.equal(
        await page.getByRole("img", { name: "total over team" }).locator("rect").count(),
        2,
      );
      await photograph(page, "sql-bars");
    }));

  test("marks an error at its place, until the text changes", () =>
    at(
      analytics,
      async (page) => {
        await run(page, "SELECT symbol,\n  '𝚡' AS wide, prize\nFROM trades");
        await page
          .getByRole("alert")
          .getByText("Line 2, column 16: unknown column prize")
          .waitFor();
        assert.equal(await page.locator("mark").innerText(), "prize");
        await photograph(page, "sql-error");
        await page.keyboard.type("x");
        assert.match(await page.getByRole("textbox", { name: "SQL" }).inputValue(), / xprize/);
        assert.equal(await page.locator("mark").count(), 0);
      },
      /400/,
    ));

  test("shows markup in a row, a column's name and an error as text", () =>
    at(
      exchange,
      async (page) => {
        const assertNoElement = async () =>
          assert.equal(await page.locator("main img, main b:text-is('bold')").count(), 0);
        await declare(exchange, `notes (\`${MARKUP}\` STRING, n INT)`);
        await exchange.publish("notes", [{ [MARKUP]: MARKUP, n: 1 }]);
        await page.getByRole("complementary").getByText(MARKUP).waitFor();
        for (const mode of ["start", "snapshot"]) {
          await page.getByLabel("Read").selectOption(mode);
          await run(page, "SELECT * FROM notes");
          assert.deepEqual(await cells(page, "Results", 1), [[MARKUP, "1"]]);
          await page.getByRole("columnheader", { name: MARKUP }).waitFor();
          await assertNoElement();
        }
        await photograph(page, "sql-markup");
        await run(page, `SELECT * FROM \`${MARKUP}\``);
        await page.getByRole("alert").getByText(MARKUP).waitFor();
        await assertNoElement();
        await page.getByLabel("Read").selectOption("start");
        await run(page, `SELECT CAST(\`${MARKUP}\` AS INT) AS number FROM notes`);
        await page.getByText("failed", { exact: true }).waitFor();
        await page.getByRole("status").getByText(/<img/).first().waitFor();
        await assertNoElement();
        await exchange.sql("DROP TABLE notes");
      },
      // The query that fails may do so before its results are asked for.
      /400|410/,
    ));

  test("shows a query's fragments move, from a command and from a button", () =>
    at(analytics, async (page) => {
      const on = (name) => page.getByRole("group", { name: `Processor ${name}`, exact: true });
      const arrival = async (from, to) => {
        await on(to).getByText("window-aggregate").waitFor();
        await on(from).getByText("No fragment of this query.").waitFor();
        await rows(page, "Moves").first().getByText(`${from} → ${to}`, { exact: true }).waitFor();
      };
      await analytics.run("move", "averages", "--to", "analytics-2");
      await open(page, "Queries");
      await rows(page, "Queries").getByRole("link", { name: "averages" }).click();
      await on("analytics-2").getByText("window-aggregate").waitFor();
      await on("analytics").getByRole("button").click();
      await arrival("analytics-2", "analytics");
      await analytics.run("move", "averages", "--to", "analytics-2");
      await arrival("analytics", "analytics-2");
      await page.getByRole("button", { name: "Show its results so far" }).click();
      await rows(page, "Results").first().waitFor();
      await photograph(page, "query");
    }));

  test("says why a query is silent, moves it to another entity and cancels it", () =>
    at(analytics, async (page) => {
      await page.getByLabel("Run on").selectOption("analytics");
      await run(page, "SELECT symbol FROM trades WHERE price > 5000");
      await page.getByRole("link", { name: "Why is it silent?" }).click();
      await page.getByText(/None of the [\d,]+ rows of trades has passed its filters/).waitFor();
      await photograph(page, "query-silent");
      await page.getByLabel("To entity").selectOption("broker");
      await page.getByRole("button", { name: "Move", exact: true }).click();
      await page.getByText("It runs at broker").waitFor();
      page.once("dialog", (dialog) => dialog.accept());
      await page.getByRole("button", { name: "Cancel query" }).click();
      await page.getByText("It was cancelled.").waitFor();
    }));

  test("maps the coordinators, and a stream's tree with its rates and saving", () =>
    at(analytics, async (page) => {
      await open(page, "Map");
      await rows(page, "Links of trades")
        .filter({ hasText: /^broker.*\d%/ })
        .waitFor();
      await page
        .getByRole("img", { name: "The tree of trades" })
        .locator(".flow", { hasText: /[1-9].* rows\/s/ })
        .first()
        .waitFor();
      await rows(page, "Clusters").getByText("analytics, broker, exchange").waitFor();
      await photograph(page, "map");
    }));

  test("shows sources and sinks, and the cause of a failure", () =>
    at(exchange, async (page) => {
      const path = join(federation.folder, "orders.csv");
      await writeFile(path, "id,amount\n1,lots\n");
      const table = `orders (id INT, amount INT) WITH ('connector' = 'filesystem', 'path' = '${path}')`;
      await keep(exchange, "billing", "exchange", `CREATE TABLE ${table}; SELECT * FROM orders`);
      await open(page, "Connectors");
      await rows(page, "Sources")
        .filter({ hasText: /feed.*datagen.*running/ })
        .waitFor();
      await rows(page, "Sources").getByText("lots is not a valid INT").waitFor();
      await rows(page, "Sinks").getByRole("link", { name: "ticker" }).waitFor();
      await photograph(page, "connectors");
    }));

  test("shows what is owed", () =>
    at(exchange, async (page) => {
      await open(page, "Ledger");
      await page.getByText("verified").waitFor();
      await rows(page, "Work")
        .filter({ hasText: /^exchange(analytics|broker).*trades/ })
        .first()
        .waitFor();
      await photograph(page, "ledger");
      await page.getByLabel("through").fill("2001-01-01");
      await page.getByRole("button", { name: "Show", exact: true }).click();
      await page.getByText("Nothing is owed.").waitFor();
    }));

  test("works by keyboard alone", () =>
    at(analytics, async (page) => {
      const press = async (role, name) => {
        await tabTo(page, page.getByRole(role, { name }).first());
        await page.keyboard.press("Enter");
      };
      await press("button", "trades exchange");
      await page.keyboard.type(" WHERE size > 50");
      await page.keyboard.press("Control+Enter");
      await tabTo(page, page.getByRole("region", { name: "Results" }));
      // Rows that come later leave the focus where it is.
      const shown = await rows(page, "Results").first().textContent();
      await rows(page, "Results").first().filter({ hasNotText: shown }).waitFor();
      assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Results");
      await press("button", "Stop");
      await page.getByText("cancelled").waitFor();
      for (const title of ["Map", "Connectors", "Members", "Ledger", "Queries"]) {
        await press("link", title);
        await page.getByRole("heading", { level: 1, name: title }).waitFor();
      }
      await press("link", "averages");
      await tabTo(page, page.getByRole("button", { name: "Move it to analytics", exact: true }));
      await press("button", "Dark theme");
      await page.getByRole("button", { name: "Light theme" }).waitFor();
    }));

  test("follows the system's theme, until one is chosen", () =>
    at(exchange, async (page) => {
      const paper = () =>
        page.locator("body").evaluate((it) => getComputedStyle(it).backgroundColor);
      const light = await paper();
      await page.emulateMedia({ colorScheme: "dark" });
      await page.getByRole("button", { name: "Light theme" }).waitFor();
      assert.notEqual(await paper(), light);
      await page.getByRole("button", { name: "Light theme" }).click();
      await page.reload();
      await page.getByRole("button", { name: "Dark theme" }).waitFor();
      assert.equal(await paper(), light);
    }));

  test("draws and searches 200 entities: three real ones, and the rest added to the answers", () =>
    at(exchange, async (page) => {
      await addCrowd(page);
      await open(page, "Map");
      await cells(page, "Links of trades", SIZE - 1);
      await rows(page, "Links of trades").filter({ hasText: /\d%/ }).first().waitFor();
      for (const name of ["The tree of trades", "The coordinator tree"]) {
        const names = await page.getByRole("img", { name }).locator("text").allTextContents();
        assert.equal(new Set(names).size, SIZE);
      }
      await photograph(page, "200-map");
      await page.getByRole("searchbox").fill("lab-193");
      assert.equal((await cells(page, "Links of trades", 1))[0][0], "lab-193");
      assert.equal(await page.locator(".node.found").count(), 2);
      await open(page, "Members");
      await cells(page, "Entities", SIZE);
      await photograph(page, "200-members");
      await page.getByRole("searchbox").fill("lab-193");
      await cells(page, "Entities", 1);
      await open(page, "Ledger");
      await cells(page, "Prices", SIZE);
      await photograph(page, "200-ledger");
    }));

  test("makes an invitation that works, and removes who took it", () =>
    at(exchange, async (page) => {
      await open(page, "Members");
      await page.getByRole("button", { name: "Create invitation" }).click();
      const command = await page.getByLabel("The command that joins").inputValue();
      const [, token] = command.match(/^freshet join (\S+) --name NAME$/);
      await federation.add("newcomer", ["join", token]);
      const row = rows(page, "Entities").filter({ hasText: "newcomer" });
      await row.getByText("up", { exact: true }).waitFor();
      await photograph(page, "members");
      page.once("dialog", (dialog) => dialog.accept());
      await page.getByRole("button", { name: "Remove newcomer" }).click();
      await row.waitFor({ state: "detached" });
    }));

  test("says that its node is down, and then goes on with each result once", async () => {
    const lone = await federation.add("lone", ["init"]);
    await declare(lone, "counts (n INT)");
    await lone.publish("counts", [{ n: 1 }, { n: 2 }]);
    await at(
      lone,
      async (page) => {
        await page.getByLabel("Read").selectOption("start");
        await page.getByLabel("Name").fill("kept");
        await run(page, "SELECT n FROM counts");
        await cells(page, "Results", 2);
        await lone.stop();
        const banner = page.getByText("The node does not answer.");
        await banner.waitFor();
        await page.getByText("reconnecting").waitFor();
        await photograph(page, "node-down");
        await lone.start();
        await lone.publish("counts", [{ n: 3 }]);
        assert.deepEqual(await cells(page, "Results", 3), [["3"], ["2"], ["1"]]);
        await banner.waitFor({ state: "detached" });
      },
      /net::ERR_/,
    );
  });
});
