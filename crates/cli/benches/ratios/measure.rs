//! Timing commands in turn, so that a busy moment hits all of them alike.

use std::time::{Duration, Instant};

use crate::fixture::Fixture;

/// One of the commands that are timed against each other.
pub struct Contender<'a> {
    name: String,
    fixture: &'a Fixture,
    words: Vec<String>,
    input: Option<tempfile::NamedTempFile>,
    preparation: Option<&'a str>,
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

    fn time(&self) -> Duration {
        if let Some(script) = self.preparation {
            self.fixture.shell(script);
        }
        let mut command = self.fixture.command(&self.words);
        if let Some(input) = &self.input {
            command.stdin(input.reopen().expect("it is readable"));
        }

        let start = Instant::now();
        assert!(command.status().is_ok_and(|status| status.success()), "failed: {}", self.name);
        start.elapsed()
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

/// Prints each contender's median and quartiles, and its ratio to the first.
pub fn compare(title: &str, rounds: usize, contenders: &[Contender]) {
    // One untimed round warms the caches.
    for contender in contenders {
        contender.time();
    }

    let mut times = vec![Vec::new(); contenders.len()];
    let mut order: Vec<_> = (0..contenders.len()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..rounds {
        // The kernel tears namespaces down in the background, which slows whoever comes next.
        random.shuffle(&mut order);
        for &index in &order {
            times[index].push(contenders[index].time());
        }
    }

    println!("\n{title} ({rounds} rounds, median and quartiles)");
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
    assert!(
        fixture.command(&words).status().is_ok_and(|status| status.success()),
        "failed: {line}"
    );
    let text = std::fs::read_to_string(file).expect("time wrote its file");
    let kibibytes: f64 = text.trim().parse().expect("a size");
    kibibytes / 1024.0
}
