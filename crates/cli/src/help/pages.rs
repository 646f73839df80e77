//! The description and examples of each command, in the groups that `hardpan --help` lists.
//!
//! A page may be the first that someone reads, so it explains any word of hardpan's own that it uses.
//! Nothing wraps its lines, so keep them to 80 columns.

/// What a command's help has besides its summary and its flags.
pub(super) struct Page {
    /// What is typed after `hardpan`.
    pub(super) name: &'static str,
    /// What the command does, and when to use it. clap would take a word in braces for a placeholder.
    pub(super) description: &'static str,
    /// What each example is for, and its command line.
    pub(super) examples: &'static [(&'static str, &'static str)],
}

/// The commands for one job.
pub(super) struct Group {
    pub(super) title: &'static str,
    pub(super) pages: &'static [Page],
}

pub(super) const GROUPS: &[Group] = &[
    Group { title: "Run commands in a sandbox", pages: RUN },
    Group { title: "Review and adopt the changes", pages: REVIEW },
    Group { title: "Go back, or try another way", pages: GO_BACK },
    Group { title: "Set and inspect the policy", pages: POLICY },
    Group { title: "Guard an agent's tools", pages: TOOLS },
    Group { title: "Check and maintain", pages: MAINTAIN },
];

pub(super) const TOP: Page = Page {
    name: "hardpan",
    description: "\
A sandboxed command sees your project but not your credentials, and reaches only
the hosts that you allow. What it writes waits in a \"stage\" until you \"adopt\" it
into your real files. Changes that could run code later, such as git hooks, are
\"held\": you have to adopt each by its path.

Begin in a project's folder, with `hardpan run`, then `hardpan diff`, then
`hardpan adopt`.",
    examples: &[
        ("Run a command. Its writes are staged", "hardpan run -- npm install"),
        ("See what it changed", "hardpan diff"),
        ("Apply that to your real files", "hardpan adopt"),
    ],
};

pub(super) const TOP_ENDING: &str = "For a command's flags and examples: hardpan COMMAND --help";

const RUN: &[Page] = &[
    Page {
        name: "run",
        description: "\
The command sees your project, the system's programs and a private home folder.
It has no network unless you allow a host. Its writes wait in a stage, where
later runs see them, and your real files stay as they are until `hardpan adopt`.
Flags add to the policy in hardpan.toml, if you have one.

The exit code is the command's own, or 125 if hardpan refused to start it.",
        examples: &[
            ("Run the tests, and keep what they write for review", "hardpan run -- npm test"),
            ("Try a script, and throw its writes away", "hardpan run --rm -- ./install.sh"),
            (
                "Let a command reach one host",
                "hardpan run --allow-host registry.example.org -- npm install",
            ),
            (
                "Run an agent, which can use your API key but cannot read it",
                "hardpan run --profile claude --secret ANTHROPIC_API_KEY -- claude",
            ),
        ],
    },
    Page {
        name: "start",
        description: "\
Use it to send many commands to one sandbox with `hardpan exec`. They share its
files, processes and ports. It takes the sandbox's flags, as `hardpan run` does,
and lasts until `hardpan stop`.",
        examples: &[
            ("Start a sandbox that ends after 30 idle minutes", "hardpan start --idle-timeout 30m"),
            ("Run a command in it", "hardpan exec -- npm test"),
        ],
    },
    Page {
        name: "exec",
        description: "\
It joins the sandbox that `hardpan run` or `hardpan start` began in this
project, and shares its files, processes and network. The exit code is the
command's own, or 125 if no sandbox is running.",
        examples: &[
            ("Run the tests beside an agent that is working", "hardpan exec -- npm test"),
            ("Open a shell in the sandbox of the stage try-2", "hardpan exec --name try-2"),
        ],
    },
    Page {
        name: "stop",
        description: "\
Every process in the sandbox ends. What they wrote stays staged, for
`hardpan diff` and `hardpan adopt`.",
        examples: &[("End the sandbox", "hardpan stop")],
    },
    Page {
        name: "allow",
        description: "\
Use it from another terminal when a sandboxed command has been denied a host.
`hardpan status` lists the hosts that were denied. Without `--save`, it lasts
until that sandbox ends.",
        examples: &[
            ("Allow a host now", "hardpan allow docs.example.org"),
            (
                "Allow your local database, for later runs too",
                "hardpan allow --save localhost:5432",
            ),
        ],
    },
];

const REVIEW: &[Page] = &[
    Page {
        name: "status",
        description: "\
A change is staged when a sandboxed command has made it, and you have not
adopted or discarded it. Each line starts with a mark:

  A M D R  added, modified, deleted, renamed
  T        changed in type, such as from a file to a folder
  G        commits or other changes in a git repository
  I        ignored, such as node_modules: adopted by its path, or `--ignored`
  C        in conflict with an edit of yours
  !        held, as it could run code later: adopted only by its path;
           or denied by your policy",
        examples: &[
            ("List the changes", "hardpan status"),
            ("List every stage of this project", "hardpan status --all"),
        ],
    },
    Page {
        name: "diff",
        description: "\
It compares your real files with what sandboxed commands have made of them. `git
apply` takes the output.",
        examples: &[
            ("Show every change", "hardpan diff"),
            ("Count the changed lines in one folder", "hardpan diff --stat src"),
            ("Show what has changed since a checkpoint", "hardpan diff --from before-refactor"),
        ],
    },
    Page {
        name: "adopt",
        description: "\
Edits that you made meanwhile are merged, and a file that conflicts stays
staged. A held change is one that could run code outside the sandbox later, such
as a git hook: it is adopted only if you give its own path. `hardpan undo` takes
an adoption back.",
        examples: &[
            ("Adopt all that is not held or ignored", "hardpan adopt"),
            ("Adopt a held file, once you have read it", "hardpan adopt .git/hooks/pre-commit"),
            (
                "Put the work on a new git branch instead",
                "hardpan adopt --branch fix-parser -m 'Fix the parser'",
            ),
        ],
    },
    Page {
        name: "discard",
        description: "\
Your real files are not touched. `hardpan undo` brings the changes back.",
        examples: &[
            ("Drop everything that is staged", "hardpan discard"),
            ("Drop the change to one file", "hardpan discard package-lock.json"),
        ],
    },
    Page {
        name: "rebase",
        description: "\
Use it when you and a sandboxed command have both committed on the same git
branch. Only the stage changes, and `hardpan adopt` then brings the commits
over.",
        examples: &[("Put the staged commits on top of yours", "hardpan rebase")],
    },
    Page {
        name: "export",
        description: "\
Use it to look at the result in an editor or a diff tool before you adopt it.
Held changes, such as editor tasks and git hooks, are left out, because opening
the folder could run them.",
        examples: &[("Write the copy to a new folder", "hardpan export /tmp/review")],
    },
];

const GO_BACK: &[Page] = &[
    Page {
        name: "undo",
        description: "\
After an adoption, your real files go back to what they were, and the changes
are staged again. It refuses to overwrite an edit that you have made since.",
        examples: &[
            ("Take back the last one", "hardpan undo"),
            ("Take back number 12 in `hardpan log`", "hardpan undo 12"),
        ],
    },
    Page {
        name: "checkpoint",
        description: "\
A checkpoint records the staged changes at one moment, even while a sandbox is
running. hardpan also takes them by itself, such as before and after a run.
Ignored folders are not in them.",
        examples: &[
            ("Take one, with a label", "hardpan checkpoint before-refactor"),
            ("Go back to it later", "hardpan restore before-refactor"),
        ],
    },
    Page {
        name: "log",
        description: "\
The newest comes first. Give a checkpoint's number to `hardpan restore`, and
that of an adoption, a discard or a restore to `hardpan undo`.",
        examples: &[("List the last ten", "hardpan log -n 10")],
    },
    Page {
        name: "restore",
        description: "\
It takes back whatever sandboxed commands have changed since then, even while a
sandbox is running. `hardpan log` lists the checkpoints, and `hardpan undo`
takes a restore back.",
        examples: &[
            ("Go back to a label", "hardpan restore before-refactor"),
            ("Take one folder back to checkpoint 7", "hardpan restore 7 src"),
        ],
    },
    Page {
        name: "fork",
        description: "\
A project can have many stages, each with its own changes. Other commands choose
one with `--name`.",
        examples: &[
            ("Copy the default stage", "hardpan fork try-2"),
            ("Work in the copy", "hardpan run --name try-2 -- npm test"),
            ("Compare the two", "hardpan diff --name try-2 --against default"),
        ],
    },
];

const POLICY: &[Page] = &[
    Page {
        name: "init",
        description: "\
hardpan.toml holds the project's policy, which the manual calls its envelope:
the files, hosts and variables that a sandbox gets. It is optional. The new file
has examples to uncomment.",
        examples: &[("Write the file", "hardpan init")],
    },
    Page {
        name: "trust",
        description: "\
A repository that you clone could grant itself anything. So hardpan refuses a
project's hardpan.toml or gate.toml that grants access until you approve it, and
again after it changes. This shows the grants, and asks. With no terminal, or
with `--json`, it approves without asking.",
        examples: &[
            ("Read the grants, and approve them", "hardpan trust"),
            ("Only read them", "hardpan trust --dry-run"),
        ],
    },
    Page {
        name: "why",
        description: "\
It names the rule that decides, and where that was written. Add flags of
`hardpan run` to see what they would change.",
        examples: &[
            ("Ask about a file", "hardpan why ~/.ssh/config"),
            (
                "Ask about a host, under an agent's profile",
                "hardpan why --profile claude api.anthropic.com",
            ),
        ],
    },
    Page {
        name: "audit",
        description: "\
It looks for \"permission sources\": files that decide what may run later, such as
git hooks, shell start-up files and agents' settings. It says how each that a
sandbox could write is protected, and exits with 1 if one is not. Add flags of
`hardpan run` to see what they would change.",
        examples: &[
            ("Check the project's policy", "hardpan audit"),
            ("See what a flag would expose", "hardpan audit --strict --write ~/.cache"),
        ],
    },
];

const TOOLS: &[Page] = &[
    Page {
        name: "call",
        description: "\
A tool is a command that you declare under [tools] in hardpan.toml, with limits
on its parameters. hardpan checks the call, runs it in a sandbox, and logs it.
It can change only the `--state` path, and only if it succeeds. The exit code is
3 if a rule denies the call.",
        examples: &[(
            "Call the tool `assign`",
            "hardpan call assign --state target/crews.json crew=north hours=8",
        )],
    },
    Page {
        name: "mcp",
        description: "\
Put this command in an agent's Model Context Protocol settings. Alone, it serves
the tools under [tools] in hardpan.toml. Given another server, it runs that in a
sandbox, and checks each call against [tools].",
        examples: &[
            ("Serve your own tools", "hardpan mcp"),
            ("Guard an existing server", "hardpan mcp -- uvx mcp-server-git"),
        ],
    },
    Page {
        name: "hook",
        description: "\
An agent starts this before it uses a tool, and gives it the call as JSON on
stdin. Exit code 2 blocks the call. This is a check, not a sandbox: for
isolation, start the agent with `hardpan run`.",
        examples: &[(
            "Print the settings that make Claude Code use it",
            "hardpan hook --print-config claude",
        )],
    },
    Page {
        name: "part",
        description: "\
A \"part\" is a JavaScript file, such as a plug-in or an agent's script. It has no
files and no network, and can use only the tools and stored values that its
entry under [parts] in hardpan.toml lists.",
        examples: &[("Run one", "hardpan part run plugins/counter.js")],
    },
    Page {
        name: "rpc",
        description: "\
The Python and TypeScript SDKs start this themselves. You need it only to write
another client.",
        examples: &[("Serve one client, until stdin ends", "hardpan rpc")],
    },
    Page {
        name: "halt",
        description: "\
This is the kill switch. It ends the project's sandboxes and tool calls. Staged
changes are kept, and you can still review and adopt them.",
        examples: &[
            ("Halt this project", "hardpan halt --reason 'the agent is looping'"),
            ("Halt every project", "hardpan halt --all"),
        ],
    },
    Page {
        name: "resume",
        description: "\
It lifts a `hardpan halt`. The work that was ended does not start again.",
        examples: &[("Lift this project's halt", "hardpan resume")],
    },
    Page {
        name: "receipts",
        description: "\
A receipt is one record in hardpan's log: a run, a tool call, an adoption or a
denial. Each has the hash of the one before, so that an edit shows. No sandbox
can reach the log.",
        examples: &[
            ("List this project's last 20", "hardpan receipts -n 20"),
            ("Check that the log is intact", "hardpan receipts verify"),
        ],
    },
];

const MAINTAIN: &[Page] = &[
    Page {
        name: "doctor",
        description: "\
Use it after installing, or when a sandbox will not start. It tries the kernel
features that hardpan needs, such as user namespaces and Landlock.",
        examples: &[("Check this machine", "hardpan doctor")],
    },
    Page {
        name: "prove",
        description: "\
Each check is a \"card\". A hostile card tries something forbidden, and must have
no effect. A friendly one does ordinary work, and must succeed. A \"hand\" is
several cards in one sandbox. They use only scratch files, dummy secrets and
local servers. The exit code is 1 if any fails.",
        examples: &[
            ("Try every card once", "hardpan prove"),
            ("Try 20 random hands, repeatably", "hardpan prove --hands 20 --seed 1"),
        ],
    },
    Page {
        name: "gate",
        description: "\
Use it for a program whose tests could overwrite real data. Writes to the
protected paths go to a throwaway copy, and hardpan checks afterwards that the
real ones are unchanged. A gate.toml can name the program under test, or
\"subject\", and several test commands, or \"legs\".",
        examples: &[
            (
                "Run pytest, with a data folder protected",
                "hardpan gate --protect ~/.myapp/data -- pytest",
            ),
            ("Run the legs of the nearest gate.toml, four at once", "hardpan gate --jobs 4"),
        ],
    },
    Page {
        name: "clean",
        description: "\
It frees old checkpoints and undo records, abandoned stages, and files that runs
left in their private home folders. Your real files are not touched.",
        examples: &[
            ("Free what is old", "hardpan clean"),
            ("Also free the caches, and all that `hardpan undo` needs", "hardpan clean --all"),
        ],
    },
    Page {
        name: "completions",
        description: "\
Save it where your shell looks for completions.",
        examples: &[(
            "Install it for bash",
            "hardpan completions bash > ~/.local/share/bash-completion/completions/hardpan",
        )],
    },
    Page {
        name: "manpages",
        description: "\
There is one for each command, with the same text as its `--help`.",
        examples: &[("Install them for yourself", "hardpan manpages ~/.local/share/man/man1")],
    },
];

/// The pages of the commands that are below another.
pub(super) const SUBCOMMANDS: &[Page] = &[
    Page {
        name: "part run",
        description: "\
A part is a JavaScript file that can use only what its entry under [parts] in
hardpan.toml lists. That is the entry with this `file`, or else the one named
like the file without its extension. With no entry, it can only compute, log and
return.",
        examples: &[
            ("Print its result", "hardpan part run plugins/counter.js"),
            (
                "Click its button, and print the HTML that it draws",
                "hardpan part run plugins/counter.js --event click:button",
            ),
        ],
    },
    Page {
        name: "part serve",
        description: "\
A part is a JavaScript file that can use only what its entry under [parts] in
hardpan.toml lists. This prints a local address to open, and serves the page
until you press Ctrl-C.",
        examples: &[("Show two parts", "hardpan part serve plugins/counter.js plugins/todo.js")],
    },
    Page {
        name: "receipts list",
        description: "\
Each line is one record in hardpan's log, with the number that `hardpan receipts
show` takes.",
        examples: &[("List the last 100 of all projects", "hardpan receipts list --all -n 100")],
    },
    Page {
        name: "receipts show",
        description: "\
It prints every field of one record in hardpan's log. `hardpan receipts list`
gives the numbers.",
        examples: &[("Show receipt 42", "hardpan receipts show 42")],
    },
    Page {
        name: "receipts verify",
        description: "\
Each receipt has the hash of the one before. This checks them all, prints the
last hash, and exits with 1 if one is wrong. Keep that hash elsewhere, and give
it to `--head` next time.",
        examples: &[("Check the whole log", "hardpan receipts verify")],
    },
    Page {
        name: "receipts replay",
        description: "\
Use it before you change hardpan.toml. It runs nothing, and exits with 1 if a
logged tool call would get another verdict.",
        examples: &[(
            "Try a stricter policy on past calls",
            "hardpan receipts replay --envelope stricter.toml",
        )],
    },
    Page {
        name: "receipts export",
        description: "\
They go as OTLP logs, over HTTP. Each export goes on from where the last one to
that collector ended.",
        examples: &[(
            "Keep sending to a local collector",
            "hardpan receipts export --follow --endpoint http://localhost:4318",
        )],
    },
];
