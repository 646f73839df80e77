//! Staging and adopting at size.

use crate::fixture::{self, Fixture};
use crate::measure::{Contender, compare, median, once, peak_memory};
use crate::start::DROPPED_RUN;

const LARGE: usize = 200_000;
const MANY: usize = 50_000;
const ROUNDS: usize = 5;

pub fn large() {
    let empty = Fixture::new();
    let large = Fixture::new();
    large.shell(&format!("{}; git init -q; git add .; git -c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm all; sync", fixture::make_files(LARGE)));
    empty.shell("git init -q");
    let contenders = [
        Contender::new(&empty, DROPPED_RUN).named("empty"),
        Contender::new(&large, DROPPED_RUN).named("200,000 files"),
    ];
    compare("Start-up by the size of the workspace", 500, &contenders);

    let change = "for n in 0 1 2 3 4 5 6 7 8 9; do echo more >> d$n/f${n}00; done";
    large.shell(&format!(
        "hardpan run sh -c '{change}' 2>/dev/null; test $(hardpan status | wc -l) = 10"
    ));
    let contenders = ["git status", "hardpan status"].map(|line| Contender::new(&large, line));
    compare("Status of 10 changes among 200,000 files", 20, &contenders);
}

pub fn adopt() {
    println!("\nAdopting small files ({ROUNDS} rounds, medians)");
    for (shape, prepare) in
        [("into new folders", "true"), ("into existing folders", "mkdir $(seq -f d%g 0 499)")]
    {
        let few = time_adoption(MANY / 10, shape, prepare);
        let many = time_adoption(MANY, shape, prepare);
        println!("  ten times the files take {:.1} x the time", many / few);
    }
}

/// Prints what adopting `count` new files costs, and returns its median time in seconds. The script
/// `prepare` sets up the live folders, which `shape` describes.
fn time_adoption(count: usize, shape: &str, prepare: &str) -> f64 {
    let fixture = Fixture::new();
    let make = fixture::make_files(count);
    fixture.shell(&format!("mkdir ../source; (cd ../source; {make})"));
    let stage_them = format!(
        "rm -rf ./* ../copy; hardpan clean --all; {prepare}; hardpan run sh -c \"{}\" 2>/dev/null; sync",
        make.replace('"', "\\\"")
    );

    let mut copies = Vec::new();
    let mut adoptions = Vec::new();
    for _ in 0..ROUNDS {
        fixture.shell(&stage_them);
        copies.push(once(&fixture, "cp -a ../source ../copy") + once(&fixture, "sync"));
        adoptions.push(once(&fixture, "hardpan adopt"));
    }
    fixture.shell(&stage_them);
    let memory = peak_memory(&fixture, "hardpan adopt");

    let adoption = median(adoptions);
    let ratio = adoption / median(copies);
    println!(
        "  {count:6} {shape:22} {adoption:5.2} s, {ratio:.2} x cp -a and sync, {memory:.0} MiB"
    );
    adoption
}
