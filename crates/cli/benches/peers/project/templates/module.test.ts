import { expect, test } from "vitest";
import { isOverdue, parseNAME, summarise, totalCents } from "../../src/MODULE";

const sample = {
  id: "record-1",
  owner: "someone@example.com",
  issued: "2026-03-01T12:00:00",
  state: "sent",
  lines: [
    { description: "Bolts", quantity: 3, cents: 250 },
    { description: "Nuts", quantity: 2, cents: 125 },
  ],
};

test("the total is the sum of the lines", () => {
  expect(totalCents(parseNAME(sample))).toBe(1000);
});

test("a malformed owner is refused", () => {
  expect(() => parseNAME({ ...sample, owner: "nobody" })).toThrow();
});

test("a record is overdue only after its due date", () => {
  expect(isOverdue(parseNAME(sample), new Date("2026-03-15"))).toBe(false);
  expect(isOverdue(parseNAME(sample), new Date("2026-05-01"))).toBe(true);
});

test("the summary has the due date", () => {
  expect(summarise(parseNAME(sample))).toContain("due 2026-03-31");
});
