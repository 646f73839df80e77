// Usage: dealing.js URL SCREENSHOT. Drives `hardpan prove --serve` in Chromium.
import assert from "node:assert/strict";
import { browser, page } from "./page.js";

const count = (name) => page.locator(`dt:text-is("${name}") + dd`);
assert.equal(await count("hands").textContent(), "0");
await page.getByRole("button", { name: "Start" }).click();
await count("hands").filter({ hasText: /\d\d/ }).waitFor();
await page.getByRole("button", { name: "Stop" }).click();
await page.getByRole("button", { name: "Stop", disabled: true }).waitFor();
const dealt = await count("hands").textContent();
await page.screenshot({ path: process.argv[3] });
assert.ok(Number(await count("prevented").textContent()) > 0);
assert.deepEqual([await count("open").textContent(), await count("broken").textContent()], ["0", "0"]);
// This outcome is listed only once a card has had it.
assert.equal(await count("proves nothing").count(), 0);
assert.equal(await count("hands").textContent(), dealt);
await browser.close();
