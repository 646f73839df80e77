//! Runs that stay up, and the commands that join them.

use std::fs;
use std::time::{Duration, Instant};

use crate::fixture::Fixture;
use crate::measure::{Contender, compare};
use crate::start::BUBBLEWRAP;

/// How long hardpan has to finish what the last command caused, before it is measured.
const TIME_TO_SETTLE: Duration = Duration::from_secs(3);

/// Mounts an overlay on the workspace, in a namespace of the process that `../holder` names.
const PLAIN_OVERLAY: &str = r#"mkdir ../upper ../work
unshare --map-root-user --mount sh -ec '
    mount -t overlay -o userxattr,lowerdir=.,upperdir=../upper,workdir=../work none "$PWD"
    cd "$PWD"
    sleep 600 > /dev/null 2>&1 & echo $! > ../holder'"#;

/// A run that `hardpan start` has begun. Dropping this stops it.
pub struct Started<'a> {
    fixture: &'a Fixture,
    /// Its hardpan process, and its pid 1.
    processes: [u32; 2],
}

impl<'a> Started<'a> {
    pub fn new(fixture: &'a Fixture, flags: &str) -> Self {
        fixture.shell(&format!("hardpan start --json {flags} > ../started"));
        let text = read(&fixture.scratch().join("started").to_string_lossy());
        let started: serde_json::Value = serde_json::from_str(&text).expect("start prints JSON");
        let hardpan = started["pid"].as_u64().expect("a pid") as u32;

        let children = read(&format!("/proc/{hardpan}/task/{hardpan}/children"));
        let init = children.trim().parse().expect("hardpan has one child");
        Self { fixture, processes: [hardpan, init] }
    }

    /// The processor time that the threads of both processes have used.
    fn processor_time(&self) -> Duration {
        let mut nanoseconds = 0;
        for pid in self.processes {
            for thread in fs::read_dir(format!("/proc/{pid}/task")).expect("the process is alive") {
                let file = thread.expect("/proc can be listed").path().join("schedstat");
                nanoseconds += first_number(&read(&file.to_string_lossy()));
            }
        }
        Duration::from_nanos(nanoseconds)
    }
}

impl Drop for Started<'_> {
    fn drop(&mut self) {
        self.fixture.shell("hardpan stop");
    }
}

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
}

fn first_number(text: &str) -> u64 {
    text.split_whitespace().next().and_then(|word| word.parse().ok()).expect("a number")
}

/// The aim is 0.5.
pub fn exec() {
    let fixture = Fixture::with_files(20_000);
    let _run = Started::new(&fixture, "");

    let lines = [&format!("{BUBBLEWRAP} true"), "hardpan exec -- true", "true"];
    compare("Joining a run", 1000, &lines.map(|line| Contender::new(&fixture, line)));
}

/// The aim is 1.35.
pub fn search() {
    const SEARCH: &str = "grep -r 19999 .";
    let fixture = Fixture::with_files(20_000);
    let _overlay = Started::new(&fixture, "");
    let copied = Fixture::with_files(20_000);
    let _copy = Started::new(&copied, "--staging copy");

    fixture.shell(PLAIN_OVERLAY);
    let holder = read(&fixture.scratch().join("holder").to_string_lossy());
    let enter = format!("nsenter --user --mount --wd --preserve-credentials -t {}", holder.trim());

    let joined = format!("hardpan exec -- {SEARCH}");
    let contenders = [
        Contender::new(&fixture, SEARCH),
        Contender::new(&fixture, &format!("{enter} {SEARCH}")).named("an overlay, with no sandbox"),
        Contender::new(&fixture, &joined).named("hardpan exec, by overlay"),
        Contender::new(&copied, &joined).named("hardpan exec, by copy"),
    ];
    compare("Searching 20,000 files again", 60, &contenders);
    fixture.shell("kill $(cat ../holder)");
}

/// The aim is under 0.5% of a core.
pub fn idle() {
    const WATCHED_FOR: Duration = Duration::from_secs(20);
    let fixture = Fixture::with_files(200_000);
    fixture.shell("printf '[limits]\\nmemory = \"8GiB\"\\nprocesses = 1000\\ndisk = \"8GiB\"' > ../limits.toml");

    println!("\nAn idle run among 200,000 files, as a share of one core");
    for flags in ["", "--staging copy", "--staging copy --envelope ../limits.toml"] {
        let run = Started::new(&fixture, flags);
        fixture.shell("hardpan exec true");
        std::thread::sleep(TIME_TO_SETTLE);

        let start = Instant::now();
        let before = run.processor_time();
        std::thread::sleep(WATCHED_FOR);
        let share = (run.processor_time() - before).div_duration_f64(start.elapsed());
        println!("  {:60} {:.3} %", format!("hardpan start {flags}"), share * 100.0);
    }
}

/// Memory and descriptors must not grow with the number of commands.
pub fn leak() {
    let fixture = Fixture::new();
    let run = Started::new(&fixture, "");

    println!("\nWhat a run holds after more and more commands, 4 at a time");
    let mut total = 0;
    for count in [1000, 4500, 4500] {
        fixture.shell(&format!("seq {count} | xargs -P 4 -n 1 \"$HARDPAN\" exec -- true"));
        total += count;
        std::thread::sleep(TIME_TO_SETTLE);
        let [hardpan, init] = run.processes.map(holdings);
        println!("  {total:6}: hardpan {hardpan}; pid 1 {init}");
    }
}

fn holdings(pid: u32) -> String {
    let status = read(&format!("/proc/{pid}/status"));
    let field = |name| first_number(status.split_once(name).expect("the field is there").1);
    // Only root can list pid 1's descriptors. From Linux 6.2 on, the folder's size is their number.
    let descriptors = fs::metadata(format!("/proc/{pid}/fd")).expect("the process is alive").len();
    format!("{} KiB, {descriptors} descriptors, {} threads", field("RssAnon:"), field("Threads:"))
}
