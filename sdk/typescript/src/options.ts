/** The options that methods take. As elsewhere in Node.js, times are in milliseconds. */

/** What a sandbox adds to the envelope. Apart from the first two, these are `hardpan start`'s flags. */
export interface Options {
  /** The stage's name. By default a new one is made up. */
  name?: string;
  /** Whether the stage stays after `close`. By default it does. */
  keep?: boolean;
  /** Paths to show, read-only. */
  read?: readonly string[];
  /** Further folders to show, with their writes staged. */
  stage?: readonly string[];
  /** Paths to show, with their writes live at once. */
  write?: readonly string[];
  /** Paths and globs that fail to open. */
  hide?: readonly string[];
  /** Hosts that it may reach, each as `HOST[:PORT]`. */
  allow?: readonly string[];
  /** Variables of this process that it gets stand-ins for, each as `NAME[@HOST[:PORT]]`. */
  secrets?: readonly string[];
  /** Its ports to make reachable on the host's loopback. */
  publish?: readonly number[];
  /** Profiles to add, such as `claude`. */
  profiles?: readonly string[];
  /** Variables to set. One that is `null` is passed on from this process. */
  env?: Readonly<Record<string, string | null>>;
  /** A file to take grants from, in place of the workspace's `hardpan.toml`. */
  envelope?: string;
  floor?: "namespaces" | "landlock";
  staging?: "overlay" | "copy";
  /** How long the whole sandbox may last. */
  timeoutMs?: number;
  /** How long it stays up while no command is running. */
  idleTimeoutMs?: number;
  /** How long a connection to an unlisted host waits for `allow`. */
  askMs?: number;
  /** Whether to adopt its changes as it goes. */
  sync?: boolean;
  /** Whether to keep live edits out. */
  frozen?: boolean;
  /** Whether `hardpan call` and `hardpan mcp` inside it reach the envelope's tools. */
  tools?: boolean;
}

export interface Abortable {
  /** Cancels the request, which then rejects with the signal's reason. A command is killed first. */
  signal?: AbortSignal;
}

/** How a command starts. */
export interface CommandOptions extends Abortable {
  /** The folder to start in, if not the sandbox's. */
  cwd?: string;
  /** Variables to set, over the sandbox's. */
  env?: Readonly<Record<string, string>>;
  /** How long it may take. Then it is killed, with its children. */
  timeoutMs?: number;
  /** How many bytes of its output, and of its errors, are kept. By default 16 MiB. */
  maxOutput?: number;
}

export interface ExecOptions extends CommandOptions {
  /** All of its input. By default it has none. */
  input?: string | Uint8Array;
}

export interface Paths {
  /** Only what is at or below these. Leave it out to mean all: an empty list is an error. */
  paths?: readonly string[];
}

/** What a diff compares. By default it is the stage with the live files. */
export interface DiffOptions extends Paths {
  /** Take the stage as it was at this checkpoint. */
  at?: number | string;
  /** Show what has changed since this checkpoint. */
  since?: number | string;
  /** Show how the stage differs from the stage of this name. */
  against?: string;
}

/** How to adopt. A held change needs its own path in `paths`. */
export interface AdoptOptions extends Paths {
  /** Adopt exactly this checkpoint. */
  at?: number | string;
  /** Take ignored trees too. */
  ignored?: boolean;
  /** In a conflict, take the staged version. */
  force?: boolean;
  /** Put the changes on this new branch, and leave the working tree alone. */
  branch?: string;
  /** The message of that branch's last commit. */
  message?: string;
  /** Only say what would be done. */
  dryRun?: boolean;
}

/** A fork has its original's options, apart from `name`, `keep`, `publish` and those given here. */
export interface ForkOptions extends Options {
  /** Copy this checkpoint, which has no ignored trees, in place of the stage as it is now. */
  at?: number | string;
}
