/** A `hardpan rpc` process, and the requests that are in flight to it. */

import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { findBinary } from "./binary.js";
import { errorFor, HardpanError, serverEnded } from "./errors.js";
import type { Answer, Notification, Params, Results } from "./wire.js";

const LARGEST_MESSAGE = 192 << 20;

interface Pending {
  params: Params;
  resolve: (result: unknown) => void;
  reject: (error: Error) => void;
  onNotification: Listener | undefined;
}

type Listener = (notification: Notification) => void;

export interface RequestOptions {
  signal?: AbortSignal;
  onNotification?: Listener;
}

/** When this is closed, or this process dies, the server ends its sandboxes. */
export class Connection {
  readonly #server: ChildProcess;
  readonly #input: Socket;
  readonly #output: Socket;
  readonly #closed: Promise<void>;
  readonly #pending = new Map<number, Pending>();
  #lastId = 0;
  #isOpen = true;

  constructor() {
    // In a session of its own, it is not killed by a Ctrl-C that this program would catch.
    const server = spawn(findBinary(), ["rpc"], {
      cwd: "/",
      detached: true,
      stdio: ["pipe", "pipe", "inherit"],
    });
    this.#server = server;
    this.#input = server.stdin as Socket;
    this.#output = server.stdout as Socket;
    // A write fails only if the server has ended, which its `close` reports.
    this.#input.on("error", () => {});
    createInterface({ input: this.#output }).on("line", (line) => this.#take(JSON.parse(line)));

    server.on("error", (cause) => {
      const hint = "install this platform's package, or name the program in HARDPAN_BINARY";
      this.#fail(new HardpanError(`cannot start hardpan: ${cause}`, { kind: "refused", hint }));
    });
    this.#closed = new Promise((resolve) => {
      server.on("close", () => {
        this.#fail(serverEnded());
        resolve();
      });
    });
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  /** Sends a request. After an abort its answer still counts, so nothing that was done goes unsaid. */
  request<Method extends keyof Results>(
    method: Method,
    params: Params,
    { signal, onNotification }: RequestOptions = {},
  ): { id: number; answer: Promise<Results[Method]> } {
    signal?.throwIfAborted();
    if (!this.#isOpen) throw serverEnded();
    const id = ++this.#lastId;
    this.#write({ id, method, params });

    const cancel = (): void => this.notify("cancel", { request: id });
    signal?.addEventListener("abort", cancel);
    const answered = new Promise((resolve, reject) => {
      this.#pending.set(id, { params, resolve, reject, onNotification });
    });
    this.#holdEventLoop();
    const answer = answered
      .catch((error: unknown) => {
        throw signal?.aborted ? signal.reason : error;
      })
      .finally(() => signal?.removeEventListener("abort", cancel));
    return { id, answer: answer as Promise<Results[Method]> };
  }

  /** Sends a message that gets no answer. */
  notify(method: string, params: Params): void {
    if (this.#isOpen) this.#write({ method, params });
  }

  /** Hangs up, and waits for the server to end its sandboxes. */
  async close(): Promise<void> {
    this.#isOpen = false;
    this.#holdEventLoop();
    this.#input.end();
    await this.#closed;
  }

  #write(message: Params): void {
    const line = Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    if (line.length > LARGEST_MESSAGE) {
      throw new RangeError(`a request may have ${LARGEST_MESSAGE >> 20} MiB; spawn streams more`);
    }
    this.#input.write(line);
  }

  #take(message: Answer | Notification): void {
    if ("method" in message) {
      this.#pending.get(message.params.request)?.onNotification?.(message);
      return;
    }
    const pending = this.#pending.get(message.id ?? 0);
    this.#pending.delete(message.id ?? 0);
    this.#holdEventLoop();
    if (message.error) pending?.reject(errorFor(message.error, pending.params));
    else pending?.resolve(message.result);
  }

  #fail(error: Error): void {
    this.#isOpen = false;
    for (const pending of this.#pending.values()) pending.reject(error);
    this.#pending.clear();
  }

  /** An idle sandbox does not keep the program alive. */
  #holdEventLoop(): void {
    const isWaiting = this.#pending.size > 0 || !this.#isOpen;
    for (const handle of [this.#server, this.#input, this.#output]) {
      if (isWaiting) handle.ref();
      else handle.unref();
    }
  }
}
