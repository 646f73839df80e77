//! The day's commands: what a coding agent sends to its shell, drawn with a fixed seed.

use super::project::Module;

/// The day is this many tasks. Each is about a few modules, and ends with a commit.
const TASKS: usize = 10;
const MODULES_PER_TASK: usize = 3;

/// A kind of command. Its scripts are used in turn.
///
/// In a script, `{source}`, `{test}`, `{area}` and `{record}` are those of a module of the task, and
/// `{step}` is the command's number.
pub struct Kind {
    pub name: &'static str,
    count: usize,
    scripts: &'static [&'static str],
    /// Whether it takes milliseconds, so that a sandbox's start-up shows in it.
    pub is_quick: bool,
    /// Whether the output has the same length in any copy of the project.
    pub has_fixed_output: bool,
}

pub const KINDS: [&Kind; 8] = [&READ, &SEARCH, &LIST, &GIT, &EDIT, &TEST, &CHECK, &COMMIT];

const READ: Kind = Kind {
    name: "read",
    count: 90,
    scripts: &[
        "cat {source}",
        "sed -n '1,120p' {test}",
        "nl -ba {source} | sed -n '20,60p'",
        "cat package.json tsconfig.json",
        "tail -n 30 {source}",
        "head -n 80 node_modules/date-fns/addDays.d.ts",
    ],
    is_quick: true,
    has_fixed_output: true,
};

const SEARCH: Kind = Kind {
    name: "search",
    count: 55,
    scripts: &[
        "rg -n 'parse{record}' .",
        "grep -rn 'DAYS_TO_PAY' src/{area}",
        "rg -n -C 3 'function (dueDate|isOverdue)' src/{area} test/{area}",
        "git grep -l 'type {record}'",
        "rg -n 'interface ZodEmail' node_modules/zod --glob '*.d.ts' --no-ignore",
    ],
    is_quick: true,
    has_fixed_output: true,
};

const LIST: Kind = Kind {
    name: "list",
    count: 25,
    scripts: &[
        "ls -la",
        "ls src/{area} test/{area}",
        "rg --files . | sort | head -n 100",
        "find . -name '*.test.ts' -not -path './node_modules/*' | wc -l",
        "wc -l src/{area}/*.ts",
    ],
    is_quick: true,
    has_fixed_output: false,
};

const GIT: Kind = Kind {
    name: "git",
    count: 45,
    scripts: &[
        "git status --short",
        "git diff",
        "git log --oneline -n 10",
        "git status && git diff --stat",
        "git diff -- {source}",
    ],
    is_quick: true,
    has_fixed_output: false,
};

const EDIT: Kind = Kind {
    name: "edit",
    count: 53,
    scripts: &[
        "sed -i 's/^const MOST_LINES = .*/const MOST_LINES = 1{step};/' {source}",
        "cat >> {source} <<'END'

export function isAbove{step}(record: {record}): boolean {
  return totalCents(record) > {step};
}
END",
        r#"cat >> {test} <<'END'

test("a line of {step} cents is counted", () => {
  const lines = [{ description: "Washers", quantity: 1, cents: {step} }];
  expect(totalCents(parse{record}({ ...sample, lines }))).toBe({step});
});
END"#,
        r#"python3 - <<'END'
from pathlib import Path
file = Path("{source}")
file.write_text(file.read_text().replace("  state: z", "  note{step}: z.string().optional(),\n  state: z"))
END"#,
        "cat > src/{area}/limit{step}.ts <<'END'
export const LIMIT = {step};
END",
    ],
    is_quick: true,
    has_fixed_output: false,
};

const TEST: Kind = Kind {
    name: "test",
    count: 16,
    scripts: &["npm test -- {test}", "npx vitest run {test}"],
    is_quick: false,
    has_fixed_output: false,
};

const CHECK: Kind = Kind {
    name: "check",
    count: 6,
    scripts: &["npm run typecheck", "npm run lint -- {source}"],
    is_quick: false,
    has_fixed_output: false,
};

/// The furnished home's hooks run too: pre-commit, and one for the message.
const COMMIT: Kind = Kind {
    name: "commit",
    count: TASKS,
    // While a command runs, sandbox-runtime has devices at the top of the workspace, which git cannot add.
    scripts: &["git add src test && git commit -m 'Rework {record} in {area}'"],
    is_quick: false,
    has_fixed_output: false,
};

pub struct Step {
    pub kind: &'static Kind,
    pub script: String,
}

/// The same list each time.
pub fn draw() -> Vec<Step> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut work = Vec::new();
    for kind in KINDS {
        if kind.name != COMMIT.name {
            let mut scripts: Vec<_> = kind.scripts.iter().cycle().take(kind.count).collect();
            random.shuffle(&mut scripts);
            work.extend(scripts.into_iter().map(|script| (kind, *script)));
        }
    }

    let mut modules = Module::all();
    let mut steps = Vec::new();
    for number in 0..TASKS {
        // The work is dealt out, so that each task has about the same mix, with something to commit.
        let mut task: Vec<_> = work.iter().skip(number).step_by(TASKS).copied().collect();
        random.shuffle(&mut task);
        task.push((&COMMIT, COMMIT.scripts[0]));

        random.shuffle(&mut modules);
        for (kind, script) in task {
            let module = &modules[random.usize(..MODULES_PER_TASK)];
            steps.push(Step { kind, script: fill(script, module, steps.len() + 1) });
        }
    }
    steps
}

fn fill(script: &str, module: &Module, number: usize) -> String {
    script
        .replace("{source}", &format!("src/{}.ts", module.stem()))
        .replace("{test}", &format!("test/{}.test.ts", module.stem()))
        .replace("{area}", module.area)
        .replace("{record}", module.record)
        .replace("{step}", &number.to_string())
}
