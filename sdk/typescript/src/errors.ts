/** The errors, and how the server's become those. */

import { getSystemErrorName } from "node:util";
import type { Adoption, ExecResult } from "./results.js";
import type { Ended, Failure, Params } from "./wire.js";

const START_AGAIN = "its writes are in its stage; start it again under the same name";

type Details = Pick<Failure["data"], "kind" | "hint"> & Partial<Failure["data"]>;

/** hardpan refused something, or failed. The message has the cause, the rule and the hint. */
export class HardpanError extends Error {
  /** The protocol's word for this sort of error. */
  readonly kind: string;
  /** What to do next. */
  readonly hint: string;
  /** The key of the rule that denied it, if one did. */
  readonly rule: string | null;
  /** Where that rule was written, or the line of an envelope that is at fault. */
  readonly origin: string | null;

  constructor(cause: string, { kind, hint, rule = null, origin = null }: Details) {
    const parts = Object.entries({ rule, from: origin, next: hint }).filter(([, text]) => text);
    super(cause + parts.map(([key, text]) => `\n  ${key}: ${text}`).join(""));
    this.name = new.target.name;
    this.kind = kind;
    this.hint = hint;
    this.rule = rule;
    this.origin = origin;
  }
}

/** A rule forbids it, or the kill switch does. */
export class DeniedError extends HardpanError {}

/** The stage is in use. The same request can succeed later. */
export class BusyError extends HardpanError {}

/** The workspace's `hardpan.toml` grants something that `hardpan trust` has not approved. */
export class UntrustedError extends HardpanError {}

/** The sandbox has ended, or never began. Its stage is still there. */
export class NotRunningError extends HardpanError {
  /** What a command had printed, if the sandbox ended under one. */
  result?: ExecResult;
}

/** Going on would have overwritten newer work. */
export class ConflictError extends HardpanError {
  /** After an adoption, the paths that are in conflict. */
  conflicts: Adoption["conflicts"] = [];
}

/** A command reached its own `timeoutMs`, and was killed with its children. */
export class CommandTimeoutError extends HardpanError {
  constructor(
    /** What it had printed. */
    readonly result: ExecResult,
  ) {
    const details = { kind: "timed_out", hint: "give it a longer `timeoutMs`" };
    super("the command reached its time limit, and was killed", details);
  }
}

/** The kernel refused a file, a program or a folder. It has the fields of Node.js's own such errors. */
export class FileError extends HardpanError implements NodeJS.ErrnoException {
  /** Such as `ENOENT`. */
  readonly code: string;
  /** As in Node.js, it is negative. */
  readonly errno: number;
  readonly path: string | undefined;

  constructor({ message, data }: Failure, errno: number, params: Params) {
    super(message, data);
    this.errno = -errno;
    this.code = getSystemErrorName(-errno);
    const isProgram = data.kind === "not_found" || data.kind === "not_executable";
    const path = isProgram ? (params.command as string[])[0] : (params.path ?? params.cwd);
    this.path = path as string | undefined;
  }
}

const BY_KIND = new Map<string, typeof HardpanError>([
  ["denied", DeniedError],
  ["busy", BusyError],
  ["untrusted", UntrustedError],
  ["no_run", NotRunningError],
  ["conflict", ConflictError],
]);

/** The error for the `failure` that a request with these `params` was answered with. */
export function errorFor(failure: Failure, params: Params): Error {
  const { message, data } = failure;
  if (data.errno !== null) return new FileError(failure, data.errno, params);
  if (data.kind === "invalid") return new TypeError(message);
  return new (BY_KIND.get(data.kind) ?? HardpanError)(message, data);
}

export function serverEnded(): NotRunningError {
  const details = { kind: "no_run", hint: START_AGAIN };
  return new NotRunningError("the sandbox is closed, or its hardpan has ended", details);
}

/** Throws for a command that has no exit code of its own. */
export function unlessCutShort(ended: Ended, result: ExecResult): ExecResult {
  if (ended.outcome.end === "exited" || ended.outcome.end === "signalled") return result;
  if (ended.timed_out) throw new CommandTimeoutError(result);
  const cause = Object.values(ended.outcome).join(" ").replace("-", " ");
  const details = { kind: "no_run", hint: START_AGAIN };
  const error = new NotRunningError(`the sandbox ended under the command: ${cause}`, details);
  error.result = result;
  throw error;
}
