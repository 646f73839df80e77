/** Turning arguments into the protocol's parameters. */

import type { CommandOptions, Options } from "./options.js";
import type { Params } from "./wire.js";

export function encode(data: string | Uint8Array): string {
  return Buffer.from(data).toString("base64");
}

export function seconds(milliseconds: number | undefined): number | undefined {
  // JSON would make null of NaN, which means no limit.
  if (Number.isNaN(milliseconds)) throw new TypeError("a time is a number of milliseconds");
  return milliseconds === undefined ? undefined : milliseconds / 1000;
}

/** Refuses an option that is not `known`. From JavaScript, a misspelt limit would else be no limit. */
export function check<Given extends object>(options: Given, ...known: (keyof Given)[]): Given {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new TypeError("the options are one object");
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key as keyof Given));
  if (unknown !== undefined) {
    throw new TypeError(`there is no option ${unknown}; the options are ${known.join(", ")}`);
  }
  return options;
}

export const COMMAND_OPTIONS = ["cwd", "env", "timeoutMs", "maxOutput", "signal"] as const;

export const START_OPTIONS = [
  "name",
  "keep",
  "read",
  "stage",
  "write",
  "hide",
  "allow",
  "secrets",
  "publish",
  "profiles",
  "env",
  "envelope",
  "floor",
  "staging",
  "timeoutMs",
  "idleTimeoutMs",
  "askMs",
  "sync",
  "frozen",
  "tools",
] as const;

export function commandParams(command: readonly string[], options: CommandOptions): Params {
  if (!Array.isArray(command)) {
    throw new TypeError('a command is a list of words; for a shell, give ["sh", "-c", TEXT]');
  }
  const { cwd, env, timeoutMs, maxOutput } = options;
  return { command, cwd, env, timeout: seconds(timeoutMs), max_output: maxOutput };
}

export function startParams(options: Options): Params {
  const { name: _name, keep: _keep, timeoutMs, idleTimeoutMs, askMs, ...flags } = options;
  const times = { timeout: seconds(timeoutMs), idle_timeout: seconds(idleTimeoutMs) };
  return { ...flags, ...times, ask: seconds(askMs) };
}
