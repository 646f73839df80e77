/** Runs commands in a Linux sandbox whose writes wait until you adopt them. Start from `Sandbox`. */

export { findBinary } from "./binary.js";
export {
  BusyError,
  CommandTimeoutError,
  ConflictError,
  DeniedError,
  FileError,
  HardpanError,
  NotRunningError,
  UntrustedError,
} from "./errors.js";
export type * from "./options.js";
export type { Process } from "./process.js";
export type {
  Adoption,
  CallResult,
  Change,
  Checkpoint,
  Denial,
  ExecResult,
  FileInfo,
  Stage,
  Status,
} from "./results.js";
export { Sandbox } from "./sandbox.js";
