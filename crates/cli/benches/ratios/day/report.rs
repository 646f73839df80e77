//! The tables of a day's times.

use std::time::Duration;

use super::commands::{KINDS, Kind, Step};
use crate::measure::median;

/// The times of a contender that did the whole day.
pub struct Times {
    pub name: &'static str,
    /// One for each step.
    pub steps: Vec<Duration>,
    pub start_and_stop: Duration,
}

impl Times {
    fn total(&self) -> Duration {
        self.steps.iter().sum::<Duration>() + self.start_and_stop
    }

    /// The few slow commands take most of the day, and would hide what the many quick ones cost.
    fn total_of_quick(&self, steps: &[Step]) -> Duration {
        let pairs = steps.iter().zip(&self.steps);
        pairs.filter(|(step, _)| step.kind.is_quick).map(|(_, time)| *time).sum()
    }

    fn of_kind(&self, kind: &Kind, steps: &[Step]) -> Vec<Duration> {
        let pairs = steps.iter().zip(&self.steps);
        pairs.filter(|(step, _)| step.kind.name == kind.name).map(|(_, time)| *time).collect()
    }
}

/// The first contender is the base of each ratio.
pub fn print(steps: &[Step], contenders: &[Times]) {
    let base = &contenders[0];
    let quick_steps = steps.iter().filter(|step| step.kind.is_quick).count();
    println!(
        "\nA day's work: all {} commands, and the {quick_steps} quick ones alone",
        steps.len()
    );
    for contender in contenders {
        let total = contender.total();
        let ratio = total.div_duration_f64(base.total());
        print!("  {:18} {:7.2} s {ratio:6.3} x", contender.name, total.as_secs_f64());

        let quick = contender.total_of_quick(steps);
        let ratio = quick.div_duration_f64(base.total_of_quick(steps));
        print!("   {:7.2} s {ratio:6.2} x", quick.as_secs_f64());
        if !contender.start_and_stop.is_zero() {
            print!("  (with {} ms to start and stop)", contender.start_and_stop.as_millis());
        }
        println!();
    }

    println!("\nThe mix, and each kind's median in ms with its ratio");
    // A day that was ended early may lack a kind.
    let mut kinds = KINDS.to_vec();
    kinds.retain(|kind| !base.of_kind(kind, steps).is_empty());
    print_row("", &kinds, |kind| kind.name.to_owned());
    print_row("commands", &kinds, |kind| base.of_kind(kind, steps).len().to_string());
    print_row("share of bare time", &kinds, |kind| {
        let time: Duration = base.of_kind(kind, steps).iter().sum();
        format!("{:.0}%", time.div_duration_f64(base.total()) * 100.0)
    });
    for contender in contenders {
        print_row(contender.name, &kinds, |kind| {
            let seconds = median(contender.of_kind(kind, steps));
            let ratio = seconds / median(base.of_kind(kind, steps));
            format!("{:.1} {ratio:5.2}x", seconds * 1000.0)
        });
    }
}

fn print_row(title: &str, kinds: &[&Kind], cell: impl Fn(&Kind) -> String) {
    print!("  {title:18}");
    for kind in kinds {
        print!(" {:>14}", cell(kind));
    }
    println!();
}
