//! `start`, `exec` and `stop`.

mod confinement;
mod files;
mod kills;
mod library;
mod lifetime;
mod sharing;
mod socket;
mod streams;
mod terminal;
mod tightening;

use crate::fixture::{Started, count_processes, each_user, wait_until};

const FLOORS: [&str; 2] = ["--floor namespaces", "--floor landlock"];

/// A run for each user on each floor.
fn each_run() -> impl Iterator<Item = Started> {
    FLOORS
        .into_iter()
        .flat_map(|floor| each_user().map(move |fixture| Started::new(fixture, floor)))
}

/// A `sleep` that can be told from every other test's, and counted from outside.
struct Sleeper(String);

impl Sleeper {
    fn new() -> Self {
        Self(format!("600.{}{}", std::process::id(), fastrand::u32(..)))
    }

    fn command(&self) -> String {
        format!("sleep {}", self.0)
    }

    fn count(&self) -> usize {
        count_processes(&format!("sleep\0{}\0", self.0))
    }

    #[track_caller]
    fn wait_for(&self, count: usize) {
        wait_until(&format!("{count} are asleep"), || self.count() == count);
    }
}
