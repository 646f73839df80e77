/** Finding the `hardpan` program. */

import { createRequire } from "node:module";
import { resolve } from "node:path";

/** The program: `$HARDPAN_BINARY`, or that of this platform's package, or the one on `PATH`. */
export function findBinary(): string {
  const named = process.env.HARDPAN_BINARY;
  if (named) return resolve(named);
  try {
    const inPackage = `hardpan-${process.platform}-${process.arch}/bin/hardpan`;
    return createRequire(import.meta.url).resolve(inPackage);
  } catch {
    // npm leaves the package out on another platform, and with `--omit=optional`.
    return "hardpan";
  }
}
