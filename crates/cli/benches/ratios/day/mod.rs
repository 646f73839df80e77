//! A day's work, replayed under each sandbox. The aim for `hardpan exec` is 1.10, and less than any peer.
//!
//! `day/exec,codex` chooses the contenders. `DAY_COMMANDS=60` ends the day early, for a quick look.

mod commands;
mod project;
mod report;
mod worker;

use std::time::Duration;

use self::commands::Step;
use self::project::Project;
use self::report::Times;
use self::worker::{Answer, Sandbox, Worker};
use crate::peers::PEERS;
use crate::selection;

/// A contender, and how far it has come.
struct Progress {
    worker: Worker,
    times: Vec<Duration>,
    /// Why it has dropped out.
    failure: Option<String>,
}

pub fn day() {
    let project = Project::new();
    let mut left_out = Vec::new();
    let mut contenders = Vec::new();
    for sandbox in chosen_sandboxes() {
        match Worker::new(sandbox, &project) {
            Ok(worker) => contenders.push(Progress { worker, times: Vec::new(), failure: None }),
            Err(reason) => left_out.push((sandbox, reason)),
        }
    }
    // Writing the copies back would otherwise fall into the day.
    rustix::fs::sync();

    let mut steps = commands::draw();
    if let Ok(count) = std::env::var("DAY_COMMANDS") {
        steps.truncate(count.parse().expect("DAY_COMMANDS is a number"));
    }
    replay(&steps, &mut contenders);

    let expected = contenders[0].worker.result();
    let mut finished = Vec::new();
    for Progress { worker, times, failure } in contenders {
        match failure.or_else(|| difference(&worker.result(), &expected)) {
            Some(reason) => left_out.push((worker.sandbox, reason)),
            None => finished.push(Times {
                name: worker.sandbox.name(),
                steps: times,
                start_and_stop: worker.start_and_stop,
            }),
        }
    }

    report::print(&steps, &finished);
    for (sandbox, reason) in &left_out {
        println!("  {} is left out: {reason}", sandbox.name());
    }
    let are_all_peers = left_out.iter().all(|(sandbox, _)| matches!(sandbox, Sandbox::Peer(_)));
    assert!(are_all_peers, "hardpan did not do the day's work");
}

/// The first is always no sandbox, which is the base of the ratios.
fn chosen_sandboxes() -> Vec<Sandbox> {
    let mut choices = vec![Sandbox::Exec, Sandbox::Run];
    choices.extend(PEERS.iter().map(Sandbox::Peer));

    let mut chosen = vec![Sandbox::None];
    chosen.extend(selection::parts("day", &choices, Sandbox::word));
    chosen
}

/// Gives each step to every contender before the next, so that a busy moment hits all of them alike.
fn replay(steps: &[Step], contenders: &mut [Progress]) {
    for contender in contenders.iter_mut() {
        contender.worker.start();
    }

    let mut order: Vec<_> = (0..contenders.len()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for step in steps {
        // The kernel tears namespaces down in the background, which slows whoever comes next.
        random.shuffle(&mut order);
        let mut answers = Vec::new();
        for &index in &order {
            if contenders[index].failure.is_none() {
                answers.push((index, contenders[index].worker.run(&step.script)));
            }
        }

        answers.sort_by_key(|(index, _)| *index);
        let expected = match &answers[0].1 {
            Ok(answer) => answer.stdout.clone(),
            Err(reason) => panic!("with no sandbox, {reason}"),
        };
        for (index, answer) in answers {
            match answer.and_then(|answer| checked_time(step, &answer, &expected)) {
                Ok(time) => contenders[index].times.push(time),
                Err(reason) => contenders[index].failure = Some(reason),
            }
        }
    }

    for contender in contenders {
        contender.worker.stop();
    }
}

/// A pipeline hides a failure, so success alone does not show that a file was read.
fn checked_time(step: &Step, answer: &Answer, expected: &str) -> Result<Duration, String> {
    // Only the length is compared, since a search prints its files in any order.
    if step.kind.has_fixed_output && answer.stdout.len() != expected.len() {
        return Err(format!("`{}` printed something else:\n{}", step.script, answer.stdout));
    }
    Ok(answer.time)
}

fn difference(result: &str, expected: &str) -> Option<String> {
    if result == expected {
        return None;
    }
    Some(format!("it ended with\n{result}in place of\n{expected}"))
}
