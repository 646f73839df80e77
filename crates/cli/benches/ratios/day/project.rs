//! The project that the day is spent in: TypeScript, with real dependencies, tests, lints and hooks.

use std::fs;

use crate::fixture::{COMMIT_ALL, Fixture};
use crate::peers;

const FILES: [(&str, &str); 4] = [
    ("tsconfig.json", include_str!("../../peers/project/tsconfig.json")),
    ("eslint.config.js", include_str!("../../peers/project/eslint.config.js")),
    (".gitignore", "node_modules\n"),
    // npm would otherwise ask its registry for a newer npm.
    (".npmrc", "update-notifier=false\n"),
];
const SOURCE: &str = include_str!("../../peers/project/templates/module.ts");
const TEST: &str = include_str!("../../peers/project/templates/module.test.ts");

const AREAS: [&str; 10] = [
    "billing", "catalog", "export", "fleet", "leasing", "payroll", "repairs", "retail", "shipping",
    "travel",
];
const RECORDS: [&str; 10] = [
    "Booking",
    "Claim",
    "Contract",
    "Credit",
    "Estimate",
    "Invoice",
    "Order",
    "Quote",
    "Refund",
    "Statement",
];

pub struct Module {
    pub area: &'static str,
    /// The type that it defines.
    pub record: &'static str,
}

impl Module {
    pub fn all() -> Vec<Self> {
        let mut modules = Vec::new();
        for area in AREAS {
            modules.extend(RECORDS.map(|record| Self { area, record }));
        }
        modules
    }

    /// Its path below `src` and `test`, without an extension.
    pub fn stem(&self) -> String {
        format!("{}/{}", self.area, self.record.to_lowercase())
    }
}

/// The project as it is in the morning, of which each contender gets a copy.
pub struct Project(Fixture);

impl Project {
    pub fn new() -> Self {
        let installed = peers::folder().join("project");
        assert!(
            installed.join("node_modules").is_dir(),
            "the project is not installed. Run: crates/cli/benches/peers/install {}",
            peers::folder().display()
        );
        let fixture = Fixture::new();
        fixture
            .shell(&format!("cp -a '{}'/node_modules '{0}'/package*.json .", installed.display()));

        let write = |path: &str, text: &str| {
            let file = fixture.workspace().join(path);
            fs::create_dir_all(file.parent().expect("it has a folder")).expect("it is writable");
            fs::write(file, text).expect("it is writable");
        };
        for (path, text) in FILES {
            write(path, text);
        }
        for module in Module::all() {
            let stem = module.stem();
            let fill =
                |template: &str| template.replace("NAME", module.record).replace("MODULE", &stem);
            write(&format!("src/{stem}.ts"), &fill(SOURCE));
            write(&format!("test/{stem}.test.ts"), &fill(TEST));
        }

        // Yesterday's type check has left its cache.
        fixture.shell("node_modules/.bin/tsc >&2");
        Self(fixture)
    }

    /// Copies the project into a furnished home, and commits it there.
    pub fn copy_to(&self, fixture: &Fixture) {
        fixture.shell(&format!("cp -a '{}'/. .; {COMMIT_ALL}", self.0.workspace().display()));
    }
}
