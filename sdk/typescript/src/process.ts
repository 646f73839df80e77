/** A command that runs in the background, with its input and output streamed. */

import { constants } from "node:os";
import { type Readable, Writable } from "node:stream";
import type { Connection } from "./connection.js";
import { unlessCutShort } from "./errors.js";
import type { Opened } from "./link.js";
import type { CommandOptions } from "./options.js";
import { Output } from "./output.js";
import { commandParams, encode } from "./params.js";
import { type ExecResult, execResult } from "./results.js";
import type { Ended, Notification, StreamName } from "./wire.js";

const DEFAULT_MAX_OUTPUT = 16 << 20;
const INPUT_PIECE = 1 << 20;

/**
 * A command that `Sandbox.spawn` has started. Disposing of it kills it.
 *
 * Up to `maxOutput` bytes of each stream wait to be read. Beyond that the command waits.
 */
export class Process implements AsyncDisposable {
  /** Its input. A write after its end fails with `EPIPE`. */
  readonly stdin: Writable;
  readonly #connection: Connection;
  readonly #signal: AbortSignal | undefined;
  readonly #outputs: Record<StreamName, Output>;
  readonly #id: number;
  readonly #ended: Promise<Ended>;
  /** It is settled at the command's end, and never rejects. */
  readonly #over: Promise<void>;
  #isRunning = true;
  #result: Promise<ExecResult> | undefined;

  /** @internal */
  static start(
    opened: Opened,
    command: readonly string[],
    options: CommandOptions,
  ): Promise<Process> {
    return new Promise((resolve, reject) => {
      const started: Process = new Process(opened, command, options, () => resolve(started));
      started.#ended.then(() => resolve(started), reject);
    });
  }

  private constructor(
    { connection, sandbox }: Opened,
    command: readonly string[],
    { maxOutput = DEFAULT_MAX_OUTPUT, ...options }: CommandOptions,
    onStart: () => void,
  ) {
    this.#connection = connection;
    this.#signal = options.signal;
    const output = (stream: StreamName): Output =>
      new Output(maxOutput, (count) => {
        connection.notify("ack", { request: this.#id, stream, count });
      });
    this.#outputs = { stdout: output("stdout"), stderr: output("stderr") };
    this.stdin = new Writable({
      write: (data: Buffer, _encoding, done) => this.#write(data).then(() => done(), done),
      final: (done) => {
        connection.notify("input", { request: this.#id, close: true });
        done();
      },
    });

    const onNotification = ({ method, params }: Notification): void => {
      if (method === "started") onStart();
      if (method === "output") this.#outputs[params.stream].add(Buffer.from(params.data, "base64"));
    };
    const params = { ...commandParams(command, options), sandbox, stream: true };
    const request = connection.request("exec", params, { signal: options.signal, onNotification });
    this.#id = request.id;
    this.#ended = request.answer;
    const finish = (): void => {
      this.#isRunning = false;
      this.stdout.push(null);
      this.stderr.push(null);
    };
    // An error is for `wait` to report.
    this.#over = this.#ended.then(finish, finish);
  }

  get stdout(): Readable {
    return this.#outputs.stdout;
  }

  get stderr(): Readable {
    return this.#outputs.stderr;
  }

  get isRunning(): boolean {
    return this.#isRunning;
  }

  /**
   * Signals the command's process group. SIGKILL also reaches its other children, apart from those
   * that have called `setsid`. After its end this does nothing.
   */
  kill(signal: NodeJS.Signals = "SIGTERM"): void {
    const number = constants.signals[signal];
    if (number === undefined) throw new TypeError(`there is no signal ${signal}`);
    this.#connection.notify("signal", { request: this.#id, signal: number });
  }

  /** Waits for its end. The result has the streams that nobody is reading. */
  wait(): Promise<ExecResult> {
    this.#result ??= this.#collect();
    return this.#result;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.kill("SIGKILL");
    await this.#over;
  }

  async #collect(): Promise<ExecResult> {
    this.#outputs.stdout.letFinish();
    this.#outputs.stderr.letFinish();
    await this.#over;
    const ended = await this.#ended;
    this.#signal?.throwIfAborted();

    const stdout = this.#outputs.stdout.takeUnread();
    const stderr = this.#outputs.stderr.takeUnread();
    return unlessCutShort(ended, {
      ...execResult(ended),
      stdout: stdout.bytes,
      stderr: stderr.bytes,
      truncated: stdout.isTruncated || stderr.isTruncated,
    });
  }

  async #write(data: Buffer): Promise<void> {
    for (let start = 0; start < data.length; start += INPUT_PIECE) {
      const piece = encode(data.subarray(start, start + INPUT_PIECE));
      await this.#connection.request("input", { request: this.#id, data: piece }).answer;
    }
  }
}
