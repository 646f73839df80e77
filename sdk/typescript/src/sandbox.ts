/** The sandbox. */

import { ConflictError, unlessCutShort } from "./errors.js";
import { Link } from "./link.js";
import type {
  Abortable,
  AdoptOptions,
  CommandOptions,
  DiffOptions,
  ExecOptions,
  ForkOptions,
  Options,
  Paths,
} from "./options.js";
import {
  COMMAND_OPTIONS,
  check,
  commandParams,
  encode,
  START_OPTIONS,
  startParams,
} from "./params.js";
import { Process } from "./process.js";
import * as results from "./results.js";
import type { Reason } from "./wire.js";

/**
 * A run on a stage of a workspace.
 *
 * It lasts until `close`, and no longer than this process. Its stage stays, and can still be
 * reviewed and adopted. File operations happen inside the sandbox, with its rights.
 */
export class Sandbox implements AsyncDisposable {
  readonly #link: Link;
  readonly #options: Options;
  readonly #firstReceipt: number;
  #keep: boolean;

  private constructor(link: Link, options: Options, firstReceipt: number) {
    this.#link = link;
    this.#options = options;
    this.#firstReceipt = firstReceipt;
    this.#keep = options.keep ?? true;
  }

  /** Starts a sandbox in `folder`, on a stage of the workspace that this is in. */
  static async start(folder = ".", options: Options = {}): Promise<Sandbox> {
    const params = startParams(check(options, ...START_OPTIONS));
    const link = await Link.open(folder, options.name);
    return new Sandbox(link, options, await link.findRun("start", params));
  }

  /** Joins the run that has the stage `name`, whoever began it. `close` leaves that going. */
  static async attach(folder = ".", options: { name?: string } = {}): Promise<Sandbox> {
    const { name = "default" } = check(options, "name");
    const link = await Link.open(folder, name);
    return new Sandbox(link, {}, await link.findRun("attach", {}));
  }

  /** Opens the stage `name` to review, adopt or remove it. This starts no run. */
  static async open(folder = ".", options: { name?: string } = {}): Promise<Sandbox> {
    const { name = "default" } = check(options, "name");
    return new Sandbox(await Link.open(folder, name), {}, 1);
  }

  /** Lists the stages of `folder`'s workspace that have changes or a run. */
  static async stages(folder = "."): Promise<results.Stage[]> {
    const link = await Link.open(folder, undefined);
    try {
      const { stages } = await link.call("stages");
      return stages.map(({ name, running }) => ({ name, running }));
    } finally {
      await link.close(false);
    }
  }

  /** The stage's name, for `attach` and for `--name` on the command line. */
  get name(): string {
    return this.#link.stage.name;
  }

  /** The workspace's top folder. */
  get workspace(): string {
    return this.#link.stage.workspace;
  }

  /** The folder that commands and relative paths start from. */
  get folder(): string {
    return this.#link.stage.folder;
  }

  /**
   * Runs a command, and waits for it alone. What it leaves in the background lives on.
   *
   * Any exit code is a result. Its `timeoutMs` gives a `CommandTimeoutError`, and a program that is
   * missing a `FileError`.
   */
  async exec(command: readonly string[], options: ExecOptions = {}): Promise<results.ExecResult> {
    const { input, signal } = check(options, ...COMMAND_OPTIONS, "input");
    const params = commandParams(command, options);
    if (input !== undefined) params.input = encode(input);
    const ended = await this.#link.call("exec", params, { signal });
    signal?.throwIfAborted();
    return unlessCutShort(ended, results.execResult(ended));
  }

  /** Starts a command in the background, with its input and output streamed. */
  async spawn(command: readonly string[], options: CommandOptions = {}): Promise<Process> {
    return Process.start(this.#link.forRun(), command, check(options, ...COMMAND_OPTIONS));
  }

  /** Reads a regular file. One over `maxSize` bytes, or 128 MiB, fails with `EFBIG`. */
  async readFile(path: string, options: { maxSize?: number } & Abortable = {}): Promise<Buffer> {
    const { maxSize, signal } = check(options, "maxSize", "signal");
    const { data } = await this.#link.call("read_file", { path, max_size: maxSize }, { signal });
    return Buffer.from(data, "base64");
  }

  /** Writes a regular file, and makes the folders that are missing above it. */
  async writeFile(
    path: string,
    data: string | Uint8Array,
    options: { append?: boolean } & Abortable = {},
  ): Promise<void> {
    const { append, signal } = check(options, "append", "signal");
    await this.#link.call("write_file", { path, data: encode(data), append }, { signal });
  }

  /** Says what a path leads to. */
  async stat(path: string): Promise<results.FileInfo> {
    return results.fileInfo(await this.#link.call("stat", { path }));
  }

  /** Lists a folder, sorted by name. */
  async listDir(path = "."): Promise<results.FileInfo[]> {
    const { entries } = await this.#link.call("list_dir", { path });
    return entries.map(results.fileInfo);
  }

  /** Makes a folder and any that are missing above it, as `mkdir -p` does. */
  async makeDir(path: string): Promise<void> {
    await this.#link.call("make_dir", { path });
  }

  /** Removes a file, a symlink itself, or a folder with all that is in it. */
  async removePath(path: string): Promise<void> {
    await this.#link.call("remove_path", { path });
  }

  /** Renames a file or a folder. */
  async rename(path: string, to: string): Promise<void> {
    await this.#link.call("rename", { path, to });
  }

  /** The absolute path in the sandbox that `path` leads to. It need not exist. */
  async realpath(path = "."): Promise<string> {
    return (await this.#link.call("realpath", { path })).path;
  }

  /** Lists what is staged, and the hosts that have been refused. */
  async status(options: Paths = {}): Promise<results.Status> {
    const { changes, denials, running } = await this.#link.call("status", {
      ...check(options, "paths"),
    });
    return { changes: changes.map(results.change), denials: denials.map(results.denial), running };
  }

  /** What is staged, as a patch that `git apply` takes. */
  async diff(options: DiffOptions = {}): Promise<string> {
    check(options, "paths", "at", "since", "against");
    const params = { ...options, at: options.at?.toString(), since: options.since?.toString() };
    const { changes } = await this.#link.call("diff", params);
    return changes.map((change) => change.patch).join("");
  }

  /** Makes staged changes live. A conflict gives a `ConflictError`. */
  async adopt(options: AdoptOptions = {}): Promise<results.Adoption> {
    check(options, "paths", "at", "ignored", "force", "branch", "message", "dryRun");
    const { at, dryRun, ...rest } = options;
    const params = { ...rest, at: at?.toString(), dry_run: dryRun };
    const adoption = results.adoption(await this.#link.call("adopt", params));
    if (adoption.conflicts.length === 0 || dryRun) return adoption;

    const hint = "discard those paths, name only the others, or adopt with `force: true`";
    const cause = `the adoption met a conflict: ${describe(adoption.conflicts)}`;
    const error = new ConflictError(cause, { kind: "conflict", hint });
    error.conflicts = adoption.conflicts;
    throw error;
  }

  /** Drops staged changes. */
  async discard(options: Paths = {}): Promise<results.Change[]> {
    const { discarded } = await this.#link.call("discard", { ...check(options, "paths") });
    return discarded.map(results.change);
  }

  /** Takes back the decision with this number, from an `Adoption` or from `log`. */
  async undo(number: number): Promise<void> {
    const { kept } = await this.#link.call("undo", { number });
    warnOf(
      "the undo has kept",
      kept.map((path) => ({ path, reason: "later work builds on it" })),
    );
  }

  /** Records the stage as it is now. */
  async checkpoint(label?: string): Promise<results.Checkpoint> {
    const taken = await this.#link.call("checkpoint", { label });
    return { number: taken.number, label: taken.label, leftOut: taken.left_out };
  }

  /** Lists checkpoints and decisions, the newest first, as `hardpan log --json` does. */
  async log(): Promise<Record<string, unknown>[]> {
    return (await this.#link.call("log")).entries;
  }

  /** Takes the stage back to a checkpoint. Returns the paths that have changed. */
  async restore(checkpoint: number | string, options: Paths = {}): Promise<string[]> {
    const restored = await this.#link.call("restore", {
      ...check(options, "paths"),
      checkpoint: `${checkpoint}`,
    });
    warnOf("the restore has skipped", restored.skipped);
    return restored.changed;
  }

  /** Starts another sandbox, on a copy of the stage or of a checkpoint. */
  async fork(options: ForkOptions = {}): Promise<Sandbox> {
    const { name, at, ...given } = check(options, ...START_OPTIONS, "at");
    const forked = await this.#link.call("fork", { name, at: at?.toString() });
    warnOf(
      "the fork lacks",
      forked.left_out.filter(({ reason }) => reason !== "ignored"),
    );
    // Only one sandbox can have a port of the host's.
    const inherited = { ...this.#options, keep: true, publish: [] };
    try {
      return await Sandbox.start(this.folder, { ...inherited, ...given, name: forked.stage });
    } catch (error) {
      const copy = await Sandbox.open(this.folder, { name: forked.stage });
      await copy.remove();
      throw error;
    }
  }

  /** Lets the sandbox reach `HOST[:PORT]` from now on, or takes that back. */
  async allow(host: string, options: { revoke?: boolean } = {}): Promise<void> {
    await this.#link.call("allow", { ...check(options, "revoke"), host });
  }

  /** Makes a guarded call to a tool of the envelope, on the live files. It may be denied. */
  async call(
    tool: string,
    params: Record<string, unknown> = {},
    options: { state?: string } & Abortable = {},
  ): Promise<results.CallResult> {
    const { state, signal } = check(options, "state", "signal");
    const called = await this.#link.call("call", { tool, params, state }, { signal });
    // A tool with no command only has its arguments checked.
    const { failure = null, stdout = "", stderr = "" } = called.action ?? {};
    return { failure, stdout, stderr, receipt: called.receipt };
  }

  /** The receipts of this run, of its commands, and of the decisions on its stage. */
  async receipts(): Promise<Record<string, unknown>[]> {
    return (await this.#link.call("receipts", { from: this.#firstReceipt })).receipts;
  }

  /** Ends the run, even one that somebody else began. The stage stays. */
  async stop(): Promise<void> {
    const { detected } = await this.#link.call("stop");
    warnOf("under a `write` grant, these permission sources have changed:", detected);
  }

  /** Ends the run, and removes the stage with its checkpoints. This cannot be undone. */
  async remove(): Promise<void> {
    this.#keep = false;
    await this.close();
  }

  /** Ends the run, if this sandbox began it, and waits until its writes are in the stage. */
  async close(): Promise<void> {
    const removes = !this.#keep;
    // A second `close` has nothing to remove.
    this.#keep = true;
    await this.#link.close(removes);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }
}

function describe(reasons: Reason[]): string {
  return reasons.map(({ path, reason }) => `${JSON.stringify(path)} (${reason})`).join(", ");
}

/** Work that is done only in part is never silent. */
function warnOf(what: string, reasons: Reason[]): void {
  if (reasons.length > 0) process.emitWarning(`${what} ${describe(reasons)}`, "HardpanWarning");
}
