// Chromium, and visits that fail if the console logs an error or reaches for another origin.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";

// Unlike `import`, `require` searches NODE_PATH.
const { chromium } = createRequire(import.meta.url)("playwright-core");

/** Only a test that fails waits so long. */
const PATIENCE = 60_000;

export function launch() {
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
}

/**
 * Opens an address in a fresh profile, and gives the page to `work`.
 * Chromium logs each request that fails: `expected` matches those that the test brings about.
 */
export async function visit(browser, address, work, expected) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 } });
  context.setDefaultTimeout(PATIENCE);
  const [page, faults] = [await context.newPage(), []];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => {
    const isExpected =
      message.text().startsWith("Failed to load") && expected?.test(message.text());
    if (!isExpected) faults.push(`${message.text()} (${message.location().url})`);
  });
  context.on("request", (request) => {
    if (new URL(request.url()).origin !== new URL(address).origin) faults.push(request.url());
  });
  try {
    await page.goto(address);
    await work(page);
    assert.deepEqual(faults, []);
  } catch (error) {
    const text = await page.locator("body").innerText();
    throw new Error(`${error.message}\n${faults.join("\n")}\nThe page says:\n${text}`, {
      cause: error,
    });
  } finally {
    await context.unrouteAll({ behavior: "ignoreErrors" });
    await context.close();
  }
}

export async function photograph(page, name) {
  if (!process.env.SCREENSHOTS) return;
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
    const path = join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`);
    await page.screenshot({ path, fullPage: true, animations: "disabled" });
  }
}

export function open(page, title) {
  return page.getByRole("navigation").getByRole("link", { name: title }).click();
}

export async function run(page, sql) {
  await page.getByRole("textbox", { name: "SQL" }).fill(sql);
  await page.getByRole("button", { name: "Run" }).click();
}

/** The rows of a table, without its headings. */
export function rows(page, table) {
  return page.getByRole("region", { name: table, exact: true }).locator("tbody tr");
}

/** Waits for a table to have so many rows, and gives their cells. */
export async function cells(page, table, count) {
  await rows(page, table)
    .nth(count - 1)
    .waitFor();
  await rows(page, table).nth(count).waitFor({ state: "detached" });
  return rows(page, table).evaluateAll((all) =>
    all.map((row) => [...row.cells].map((it) => it.textContent)),
  );
}

/** Presses Tab until the element has the focus, which must show. */
export async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 100; presses++) {
    await page.keyboard.press("Tab");
    if (await target.evaluate((it) => it === document.activeElement)) {
      assert.notEqual(await target.evaluate((it) => getComputedStyle(it).outlineStyle), "none");
      return;
    }
  }
  assert.fail(`Tab does not reach ${target}`);
}
