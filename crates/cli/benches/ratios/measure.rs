//! Timing commands in turn, so that a busy moment hits all of them alike.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::fixture::Fixture;

/// One of the commands that are timed against each other.
pub struct Contender<'a> {
    name: String,
    fixture: &'a Fixture,
    words: Vec<String>,
    input: Option<tempfile::NamedTempFile>,
    preparation: Option<&'a str>,
    is_quiet: bool,
}

impl<'a> Contender<'a> {
    pub fn new(fixture: &'a Fixture, line: &str) -> Self {
        let name = if line.starts_with("bwrap") { "bubblewrap with an overlay" } else { line };
        Self {
            name: name.to_owned(),
            fixture,
            words: fixture.words(line),
            input: None,
            preparation: None,
            is_quiet: false,
        }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    /// Gives the command this text on stdin.
    pub fn reading(self, input: &str) -> Self {
        let file = tempfile::NamedTempFile::new().expect("a scratch file");
        std::fs::write(&file, input).expect("it is writable");
        Self { input: Some(file), ..self }
    }

    /// Runs this script before each round, untimed.
    pub fn after(self, script: &'a str) -> Self {
        Self { preparation: Some(script), ..self }
    }

    /// Shows the command's stderr only if it fails.
    pub fn quiet(self) -> Self {
        Self { is_quiet: true, ..self }
    }

    /// How long one run takes.
    pub fn time(&self) -> Duration {
        if let Some(script) = self.preparation {
            self.fixture.shell(script);
        }
        let mut command = self.fixture.command(&self.words);
        if let Some(input) = &self.input {
            command.stdin(input.reopen().expect("it is readable"));
        }
        command.stderr(if self.is_quiet { Stdio::piped() } else { Stdio::inherit() });

        let start = Instant::now();
        let output = command.output().expect("the command starts");
        let time = start.elapsed();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "failed: {}\n{errors}", self.name);
        time
    }
}

/// How long one run of `line` takes.
pub fn once(fixture: &Fixture, line: &str) -> Duration {
    Contender::new(fixture, line).time()
}

/// The median of `times`, in seconds.
pub fn median(times: impl IntoIterator<Item = Duration>) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

/// How long a comparison goes on.
#[derive(Clone, Copy)]
pub enum Length {
    Rounds(usize),
    /// As many rounds as fit, and at least [`FEWEST_ROUNDS`]. A slow build then cannot take hours.
    Seconds(u64),
}

const FEWEST_ROUNDS: usize = 3;

/// Each contender's times, one for each round.
pub fn sample(length: Length, contenders: &[Contender]) -> Vec<Vec<Duration>> {
    // One untimed round warms the caches.
    for contender in contenders {
        contender.time();
    }

    let mut times = vec![Vec::new(); contenders.len()];
    let mut order: Vec<_> = (0..contenders.len()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let start = Instant::now();
    loop {
        // The kernel tears namespaces down in the background, which slows whoever comes next.
        random.shuffle(&mut order);
        for &index in &order {
            times[index].push(contenders[index].time());
        }

        let done = times[0].len();
        let is_over = match length {
            Length::Rounds(rounds) => done >= rounds,
            Length::Seconds(most) => done >= FEWEST_ROUNDS && start.elapsed().as_secs() >= most,
        };
        if is_over {
            return times;
        }
    }
}

/// Prints each contender's median and quartiles, and its ratio to the first.
pub fn compare(title: &str, rounds: usize, contenders: &[Contender]) {
    compare_for(title, Length::Rounds(rounds), contenders);
}

/// The same as [`compare`], for any length.
pub fn compare_for(title: &str, length: Length, contenders: &[Contender]) {
    let mut times = sample(length, contenders);

    println!("\n{title} ({} rounds, median and quartiles)", times[0].len());
    let [_, baseline, _] = quartiles_in_ms(&mut times[0]);
    for (contender, own) in contenders.iter().zip(&mut times) {
        let [low, median, high] = quartiles_in_ms(own);
        let ratio = median / baseline;
        println!("  {:50} {median:7.2} ms ({low:.2} to {high:.2})  {ratio:.3} x", contender.name);
    }
}

fn quartiles_in_ms(times: &mut [Duration]) -> [f64; 3] {
    times.sort();
    [1, 2, 3].map(|quarter| times[times.len() * quarter / 4].as_secs_f64() * 1000.0)
}

/// The largest resident size of any of the command's processes, in MiB, as GNU time reports it.
pub fn peak_memory(fixture: &Fixture, line: &str) -> f64 {
    let file = fixture.scratch().join("memory");
    let words =
        [fixture.words(&format!("time -f %M -o {}", file.display())), fixture.words(line)].concat();
    let output = fixture.command(&words).output().expect("GNU time starts");
    assert!(output.status.success(), "failed: {line}\n{}", String::from_utf8_lossy(&output.stderr));
    let text = std::fs::read_to_string(file).expect("time wrote its file");
    let kibibytes: f64 = text.trim().parse().expect("a size");
    kibibytes / 1024.0
}
