/** The values that methods return, each with how it is read from the protocol's JSON. */

import { constants } from "node:fs";
import type * as wire from "./wire.js";

/** What a command did. */
export interface ExecResult {
  /** Its exit code, or 128 and the number of the signal that killed it. */
  exitCode: number;
  stdout: Buffer;
  stderr: Buffer;
  /** Whether it printed more than `maxOutput`. The start is kept. */
  truncated: boolean;
  /** The number of the signal that killed it, if one did. */
  signal: number | null;
  /** The number of its first receipt. */
  receipt: number;
}

export function execResult(ended: wire.Ended): ExecResult {
  return {
    exitCode: ended.exit_code,
    stdout: Buffer.from(ended.stdout, "base64"),
    stderr: Buffer.from(ended.stderr, "base64"),
    truncated: ended.truncated,
    signal: ended.outcome.signal ?? null,
    receipt: ended.receipt,
  };
}

/** What is at a path. A symlink is followed, unless it is listed and leads nowhere. */
export interface FileInfo {
  /** The path that was asked about, or an entry's name. */
  name: string;
  mode: number;
  size: number;
  mtime: Date;
  isDirectory: boolean;
  isFile: boolean;
  isSymlink: boolean;
}

export function fileInfo(info: wire.FileInfo): FileInfo {
  const type = info.mode & constants.S_IFMT;
  return {
    name: info.path,
    mode: info.mode,
    size: info.size,
    mtime: new Date(info.mtime * 1000),
    isDirectory: type === constants.S_IFDIR,
    isFile: type === constants.S_IFREG,
    isSymlink: info.is_symlink,
  };
}

/** One staged change. */
export interface Change {
  /** Relative to the workspace, or absolute if it is outside. */
  path: string;
  /** `added`, `modified`, `deleted`, `renamed`, `tree` or `repository`. */
  kind: string;
  /** Whether git ignores it, so that it is adopted only when asked for. */
  ignored: boolean;
  mark: "flagged" | "held" | "denied" | null;
  /** Why it has that mark. */
  reason: string | null;
}

export function change({ path, change: kind, ignored, mark }: wire.Change): Change {
  return { path, kind, ignored, mark: mark?.level ?? null, reason: mark?.reason ?? null };
}

/** A host, or a request to one, that the sandbox has been refused. */
export interface Denial {
  host: string;
  port: number | null;
  rule: string;
  reason: string;
  hint: string;
}

export function denial({ host, port, rule, reason, next }: wire.Denial): Denial {
  return { host, port, rule, reason, hint: next };
}

/** What is staged, and what the sandbox has been refused so far. */
export interface Status {
  changes: Change[];
  denials: Denial[];
  running: boolean;
}

/** What an adoption did. */
export interface Adoption {
  adopted: Change[];
  /** What stays staged, such as the changes that are held. */
  remaining: Change[];
  conflicts: { path: string; reason: string }[];
  /** The decision's number, for `undo`, if anything was adopted. */
  number: number | null;
}

export function adoption({ adopted, remaining, conflicts, number }: wire.Adoption): Adoption {
  return { adopted: adopted.map(change), remaining: remaining.map(change), conflicts, number };
}

/** A record of a stage at one moment. */
export interface Checkpoint {
  number: number;
  label: string | null;
  /** The staged paths that it lacks, such as ignored trees. */
  leftOut: { path: string; reason: string }[];
}

/** What came of a guarded call that was allowed. */
export interface CallResult {
  /** Why the tool's command failed, if it did. Nothing live has changed then. */
  failure: string | null;
  stdout: string;
  stderr: string;
  receipt: number;
}

/** A stage that has changes or a run. */
export interface Stage {
  name: string;
  running: boolean;
}
