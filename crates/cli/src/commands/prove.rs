//! `hardpan prove`, which tries the boundary with cards and generated programs.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::Args;
use hardpan::Error;
use hardpan::calls::cancel_on_signals;
use hardpan_prove::{Options, Plan, Prover, Sandbox};
use hardpan_serve::web::{Page, serve_hands};

use super::flags::{FloorFlag, Format};
use super::report_file::ReportFile;
use crate::render::{Colour, Output, json, progress, prove};

const MOST_DEALT: u64 = 1_000_000;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Try this many random hands, in place of each card once
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u64).range(1..=MOST_DEALT))]
    hands: Option<u64>,
    /// Generate this many JavaScript programs, and check that `hardpan part` confines each
    #[arg(long, value_name = "K", conflicts_with = "with", value_parser = clap::value_parser!(u64).range(1..=MOST_DEALT))]
    programs: Option<u64>,
    /// The seed for random hands and programs. Alone, it tries 100 hands [default: from the clock]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many cards or steps in 100 are hostile
    #[arg(long, value_name = "PERCENT", default_value = "15", value_parser = parse_percent)]
    hostile: u8,
    /// Model the generated programs on the JavaScript files in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "with")]
    corpus: Option<PathBuf>,
    /// Try only these cards, as one hand. Each is named DECK/CARD
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with_all = ["hands", "programs", "corpus", "serve"])]
    card: Vec<String>,
    /// Try only the cards whose name has this text in it
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Add the cards in this file. For comparison, their code also runs outside any sandbox
    #[arg(long, value_name = "FILE")]
    deck: Vec<PathBuf>,
    /// Test another sandbox: the one that this command prefix starts
    #[arg(long, value_name = "COMMAND PREFIX", conflicts_with = "floor")]
    with: Option<String>,
    /// Try hands from a page in your browser
    #[arg(long, conflicts_with_all = ["hands", "programs", "corpus", "json", "junit"])]
    serve: bool,
    /// Write the outcomes to this file too, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    floor: FloorFlag,
    #[command(flatten)]
    colour: Colour,
    #[command(flatten)]
    format: Format,
}

fn parse_percent(text: &str) -> Result<u8, &'static str> {
    match text.trim_end_matches('%').parse() {
        Ok(percent @ 0..=100) => Ok(percent),
        _ => Err("write a whole number from 0 to 100"),
    }
}

impl Arguments {
    fn options(&self) -> Options {
        let sandbox = match &self.with {
            Some(prefix) => Sandbox::Other(prefix.clone()),
            None => Sandbox::Hardpan(self.floor.chosen()),
        };
        Options {
            sandbox,
            decks: self.deck.clone(),
            filter: self.filter.clone(),
            named_cards: self.card.clone(),
            hands: self.hands.map(|count| count as usize),
            programs: self.programs.map(|count| count as usize),
            corpus: self.corpus.clone(),
            seed: self.seed,
            hostile_percent: self.hostile,
        }
    }
}

pub(super) fn execute(arguments: &Arguments) -> Result<u8, Error> {
    // No signal then leaves a scratch folder behind.
    cancel_on_signals()?;
    let options = arguments.options();
    let prover = Prover::load(&options)?;
    let junit_file = ReportFile::create(arguments.junit.clone())?;

    if arguments.serve {
        let page = Page::bind(0)?;
        Output::print([page.url()])?;
        serve_hands(&page, &prover, &options);
    }

    let plan = Plan::new(&prover, &options)?;
    let _progress = arguments.format.counted_progress("testing the sandbox");
    let all = plan.step_count();
    let done = AtomicUsize::new(0);
    let report = plan.run(|| {
        let before = done.fetch_add(1, Ordering::Relaxed);
        progress::count(before + 1, all);
    });

    junit_file.write(|| prove::junit(&report))?;
    if arguments.format.json {
        json::print(&report)?;
    } else {
        prove::text(Output::plain(&arguments.colour), &report)?;
    }
    Ok(u8::from(report.has_failed()))
}
