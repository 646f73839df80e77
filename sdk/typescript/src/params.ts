/** Turning arguments into the protocol's parameters. */

import type { CommandOptions } from "./options.js";
import type { Params } from "./wire.js";

export function encode(data: string | Uint8Array): string {
  return Buffer.from(data).toString("base64");
}

export function seconds(milliseconds: number | undefined): number | undefined {
  // JSON would make null of NaN, which means no limit.
  if (Number.isNaN(milliseconds)) throw new TypeError("a time is a number of milliseconds");
  return milliseconds === undefined ? undefined : milliseconds / 1000;
}

/**
 * An option that is not known goes on to the server, which refuses it. A misspelt limit would
 * otherwise be no limit.
 */
export function commandParams(command: readonly string[], options: CommandOptions): Params {
  if (!Array.isArray(command)) {
    throw new TypeError('a command is a list of words; for a shell, give ["sh", "-c", TEXT]');
  }
  const { timeoutMs, maxOutput, signal: _signal, ...rest } = options;
  refuseSeconds(rest);
  return { ...rest, command, timeout: seconds(timeoutMs), max_output: maxOutput };
}

/** The protocol has these in seconds, so they cannot be left for the server to refuse. */
export function refuseSeconds(options: object): void {
  for (const name of ["timeout", "ask"]) {
    if (name in options) throw new TypeError(`there is no option ${name}; use ${name}Ms`);
  }
}
