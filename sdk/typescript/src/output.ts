/** What a streamed command has printed, until somebody takes it. */

import { Readable } from "node:stream";

/** One stream. While it is full, its pieces are not acknowledged, so the command waits. */
export class Output extends Readable {
  /** Whether somebody waits for the command's end. */
  #isAwaited = false;
  #unacknowledged = 0;
  #isTruncated = false;
  readonly #limit: number;
  readonly #acknowledge: (count: number) => void;

  constructor(limit: number, acknowledge: (count: number) => void) {
    super({ highWaterMark: limit });
    this.#limit = limit;
    this.#acknowledge = acknowledge;
    // A reader that has left, as by a `break`, must not hold the command up.
    this.on("close", () => this._read());
    this.on("removeListener", () => this.#acknowledgeIfDropping());
  }

  add(piece: Buffer): void {
    this.#unacknowledged += 1;
    // A command that is waited for has to reach its end, even if nobody reads this.
    const drops = this.#isAwaited && this.#isUnclaimed;
    if (drops && this.readableLength >= this.#limit) this.#isTruncated = true;
    else if (!this.destroyed) this.push(piece);
    if (drops || this.destroyed || this.readableLength < this.#limit) this._read();
  }

  override _read(): void {
    if (this.#unacknowledged > 0) this.#acknowledge(this.#unacknowledged);
    this.#unacknowledged = 0;
  }

  letFinish(): void {
    this.#isAwaited = true;
    this.#acknowledgeIfDropping();
  }

  #acknowledgeIfDropping(): void {
    if (this.#isAwaited && this.#isUnclaimed) this._read();
  }

  /** Takes what has come, unless somebody is reading it. */
  takeUnread(): { bytes: Buffer; isTruncated: boolean } {
    const pieces: Buffer[] = [];
    while (this.#isUnclaimed && this.readableLength > 0 && !this.destroyed) {
      pieces.push(Buffer.from(this.read(), this.readableEncoding ?? undefined));
    }
    const whole = Buffer.concat(pieces);
    const isTruncated = this.#isTruncated || whole.length > this.#limit;
    return { bytes: whole.subarray(0, this.#limit), isTruncated };
  }

  get #isUnclaimed(): boolean {
    const listeners = this.listenerCount("data") + this.listenerCount("readable");
    return listeners === 0 && !this.readableFlowing;
  }
}
