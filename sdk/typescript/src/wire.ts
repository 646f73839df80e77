/** The parts of the protocol's JSON that are read here. `docs/schemas/rpc-*.json` has all of it. */

export type Params = Record<string, unknown>;

export interface Failure {
  message: string;
  data: {
    kind: string;
    hint: string;
    rule: string | null;
    origin: string | null;
    errno: number | null;
  };
}

export type StreamName = "stdout" | "stderr";

export type Notification =
  | { method: "started"; params: { request: number } }
  | { method: "output"; params: { request: number; stream: StreamName; data: string } };

export interface Answer {
  id: number | null;
  result?: unknown;
  error?: Failure;
}

export interface Ended {
  exit_code: number;
  outcome: { end: string; signal?: number; limit?: string };
  timed_out: boolean;
  stdout: string;
  stderr: string;
  truncated: boolean;
  receipt: number;
}

export interface FileInfo {
  path: string;
  mode: number;
  size: number;
  mtime: number;
  is_symlink: boolean;
}

export interface Change {
  path: string;
  change: string;
  ignored: boolean;
  mark: { level: "flagged" | "held" | "denied"; reason: string } | null;
}

export interface Reason {
  path: string;
  reason: string;
}

export interface Adoption {
  adopted: Change[];
  remaining: Change[];
  conflicts: Reason[];
  number: number | null;
}

export interface Denial {
  host: string;
  port: number | null;
  rule: string;
  reason: string;
  next: string;
}

/** The result of each method. */
export interface Results {
  initialize: { version: number };
  open: { sandbox: number; name: string; workspace: string; folder: string };
  start: { receipt: number };
  attach: { receipt: number };
  stop: { detected: Reason[] };
  remove: unknown;
  close: unknown;
  allow: unknown;
  call: {
    receipt: number;
    action: { failure: string | null; stdout: string; stderr: string } | null;
  };
  receipts: { receipts: Record<string, unknown>[] };
  exec: Ended;
  input: unknown;
  read_file: { data: string };
  write_file: unknown;
  stat: FileInfo;
  list_dir: { entries: FileInfo[] };
  make_dir: unknown;
  remove_path: unknown;
  rename: unknown;
  realpath: { path: string };
  stages: { stages: { name: string; running: boolean }[] };
  status: { changes: Change[]; denials: Denial[]; running: boolean };
  diff: { changes: { patch: string }[] };
  adopt: Adoption;
  discard: { discarded: Change[] };
  undo: { kept: string[] };
  checkpoint: { number: number; label: string | null; left_out: Reason[] };
  log: { entries: Record<string, unknown>[] };
  restore: { changed: string[]; skipped: Reason[] };
  fork: { stage: string; left_out: Reason[] };
}
