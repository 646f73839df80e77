/** A sandbox's hold on its stage, through a server of its own. */

import { resolve } from "node:path";
import { Connection, type RequestOptions } from "./connection.js";
import type { Params, Results } from "./wire.js";

const PROTOCOL_VERSION = 1;
/** After `close`, these would reach a later run on the stage, or lack the sandbox's options. */
const NEED_THE_RUN = new Set<keyof Results>([
  "exec",
  "allow",
  "call",
  "stop",
  "read_file",
  "write_file",
  "stat",
  "list_dir",
  "make_dir",
  "remove_path",
  "rename",
  "realpath",
]);

export type Opened = Results["open"] & { connection: Connection };

async function open(folder: string, name: string | undefined): Promise<Opened> {
  const connection = new Connection();
  try {
    await connection.request("initialize", { version: PROTOCOL_VERSION }).answer;
    return { ...(await connection.request("open", { folder, name }).answer), connection };
  } catch (error) {
    await connection.close();
    throw error;
  }
}

/** If this is used after it was closed, as to adopt, it starts another server. */
export class Link {
  readonly #first: Opened;
  #opened: Opened;
  #reopening: Promise<Opened> | undefined;

  private constructor(opened: Opened) {
    this.#first = opened;
    this.#opened = opened;
  }

  static async open(folder: string, name: string | undefined): Promise<Link> {
    return new Link(await open(resolve(folder), name));
  }

  get stage(): Results["open"] {
    return this.#opened;
  }

  /** The connection that has the run. Once that is closed, each request on it fails. */
  forRun(): Opened {
    return this.#first;
  }

  async #forStage(): Promise<Opened> {
    if (!this.#opened.connection.isOpen) {
      this.#reopening ??= open(this.#opened.folder, this.#opened.name).finally(() => {
        this.#reopening = undefined;
      });
      this.#opened = await this.#reopening;
    }
    return this.#opened;
  }

  async call<Method extends keyof Results>(
    method: Method,
    params: Params = {},
    options: RequestOptions = {},
  ): Promise<Results[Method]> {
    const { connection, sandbox } = NEED_THE_RUN.has(method)
      ? this.forRun()
      : await this.#forStage();
    return connection.request(method, { ...params, sandbox }, options).answer;
  }

  /** Starts a run or attaches to one, and returns the number of its first receipt. */
  async findRun(method: "start" | "attach", params: Params): Promise<number> {
    try {
      return (await this.call(method, params)).receipt;
    } catch (error) {
      await this.#opened.connection.close();
      throw error;
    }
  }

  /** Ends the run if `start` began it, and then the server. */
  async close(removes: boolean): Promise<void> {
    try {
      if (removes) await this.call("remove");
      // Hanging up would do the same, but nobody would hear of an error.
      else if (this.#opened.connection.isOpen) await this.call("close");
    } finally {
      await this.#opened.connection.close();
    }
  }
}
