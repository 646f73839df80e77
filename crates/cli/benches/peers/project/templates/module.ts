// Each of the project's modules is a copy of this one, with its own name for the record.
import { addDays } from "date-fns/addDays";
import { formatISO } from "date-fns/formatISO";
import { isAfter } from "date-fns/isAfter";
import { z } from "zod";

const MOST_LINES = 100;
const DAYS_TO_PAY = 30;

const lineSchema = z.object({
  description: z.string().min(1),
  quantity: z.number().int().positive(),
  cents: z.number().int().nonnegative(),
});

const schema = z.object({
  id: z.string().regex(/^[a-z]+-\d+$/),
  owner: z.email(),
  issued: z.coerce.date(),
  state: z.enum(["draft", "sent", "paid"]).default("draft"),
  lines: z.array(lineSchema).max(MOST_LINES),
});

export type NAME = z.infer<typeof schema>;

/** Validates a record from outside, and throws if it is malformed. */
export function parseNAME(input: unknown): NAME {
  return schema.parse(input);
}

export function totalCents(record: NAME): number {
  let total = 0;
  for (const line of record.lines) {
    total += line.quantity * line.cents;
  }
  return total;
}

export function dueDate(record: NAME): Date {
  return addDays(record.issued, DAYS_TO_PAY);
}

export function isOverdue(record: NAME, now: Date): boolean {
  return record.state === "sent" && isAfter(now, dueDate(record));
}

export function summarise(record: NAME): string {
  const due = formatISO(dueDate(record), { representation: "date" });
  return `${record.id}: ${totalCents(record)} cents, due ${due}`;
}
