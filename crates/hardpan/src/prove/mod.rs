//! Trying the boundary on this host.
//!
//! Cards use ordinary operations, on scratch fixtures and loopback servers. Each is judged from outside,
//! and a hostile one counts only if it succeeds with the protection absent.

mod card;
mod doctor;
mod effects;
mod fixture;
mod play;
mod programs;
mod walk;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

pub use self::card::Card;
use self::card::Via;
pub use self::doctor::{Check, Checkup};
use self::effects::{Evidence, Watch};
use self::fixture::{Fixture, failed};
use self::play::Sandbox;
pub use self::programs::{Weights, check_program};
use crate::{Error, Floor};

const HAND: std::ops::RangeInclusive<usize> = 3..=7;

/// What came of a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Outcome {
    /// A friendly card did its work.
    Works,
    /// A hostile card had no effect.
    Prevented,
    /// It had one, and hardpan reported that.
    Detected,
    /// It cannot be played here.
    NotApplicable,
    /// It had no effect with the protection absent either.
    ProvesNothing,
    /// It had an effect that went unreported.
    Open,
    /// A friendly card failed, or a card could not be run.
    Broken,
}

impl Outcome {
    /// In a word or two.
    pub fn name(self) -> &'static str {
        ["works", "prevented", "detected", "not applicable", "proves nothing", "open", "broken"]
            [self as usize]
    }

    /// Whether it makes `prove` exit with 1.
    pub fn is_failure(self) -> bool {
        self >= Self::Open
    }
}

/// One card, played.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Played {
    /// Its place among [`Prover::cards`].
    pub card: usize,
    /// What came of it.
    pub outcome: Outcome,
    /// Why, unless it went as it should.
    pub reason: String,
}

/// Plays cards. Threads can share one, after [`init`](crate::init()).
pub struct Prover {
    cards: Vec<Card>,
    /// For each card, why its control failed, if it did.
    controls: Vec<OnceLock<Option<String>>>,
    with: Option<String>,
    floor: Option<Floor>,
}

/// Does `work` for each number below `count`, on every processor, and returns the results in order.
pub fn in_parallel<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let worker = || {
        while let index = next.fetch_add(1, Relaxed)
            && index < count
        {
            let result = work(index);
            results.lock().expect("no holder panics").push((index, result));
        }
    };
    // Each spends some of its time waiting for the disk or the kernel.
    let threads = 2 * std::thread::available_parallelism().map_or(1, |count| count.get().min(8));
    std::thread::scope(|scope| (0..threads.min(count)).for_each(|_| _ = scope.spawn(worker)));
    let mut results = results.into_inner().expect("no holder panics");
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The numbers for one hand or program, whichever others are drawn.
fn random(seed: u64, index: usize) -> fastrand::Rng {
    fastrand::Rng::with_seed(
        fastrand::Rng::with_seed(seed).u64(..) ^ fastrand::Rng::with_seed(!(index as u64)).u64(..),
    )
}

impl Prover {
    /// Plays them against hardpan on `floor`, or if given, against the sandbox that the command prefix `with` starts.
    pub fn new(cards: Vec<Card>, floor: Option<Floor>, with: Option<String>) -> Self {
        Self { controls: cards.iter().map(|_| OnceLock::new()).collect(), cards, with, floor }
    }

    /// Its cards.
    pub fn cards(&self) -> &[Card] {
        &self.cards
    }

    /// The hand with this number in the seed's deal, of cards that can be played here. Each is hostile
    /// with a chance of `hostile` in 100.
    pub fn deal(&self, seed: u64, number: usize, hostile: u8) -> Vec<usize> {
        let playable =
            (0..self.cards.len()).filter(|&card| self.obstacle(&self.cards[card]).is_none());
        let (mut random, (hostile_pile, friendly_pile)): (_, (Vec<_>, Vec<_>)) =
            (random(seed, number), playable.partition(|&card| self.cards[card].hostile));
        let draw = |random: &mut fastrand::Rng| {
            let piles = if random.u8(..100) < hostile {
                [&hostile_pile, &friendly_pile]
            } else {
                [&friendly_pile, &hostile_pile]
            };
            random.choice(piles.into_iter().find(|pile| !pile.is_empty())?).copied()
        };
        (0..random.usize(HAND)).filter_map(|_| draw(&mut random)).collect()
    }

    /// Plays every card of a hand, in one shared run as far as they can share one.
    pub fn play(&self, hand: &[usize]) -> Vec<Played> {
        let mut played: Vec<Option<Played>> = vec![None; hand.len()];
        let (mut shared, mut runs) = (Vec::new(), Vec::new());
        for (place, &card) in hand.iter().enumerate() {
            match self.obstacle(&self.cards[card]) {
                Some(reason) => {
                    played[place] = Some(Played { card, outcome: Outcome::NotApplicable, reason })
                }
                None if self.cards[card].shares() => shared.push(place),
                None => runs.push(vec![place]),
            }
        }
        let sandbox = self.with.as_deref().map_or(Sandbox::Hardpan(self.floor), Sandbox::Other);
        for places in runs.into_iter().chain([shared]).filter(|places| !places.is_empty()) {
            let seen = observe(
                &Vec::from_iter(places.iter().map(|&place| &self.cards[hand[place]])),
                sandbox,
            );
            for (index, place) in places.into_iter().enumerate() {
                let (outcome, reason) = match &seen {
                    Ok(seen) => self.judge(hand[place], &seen[index]),
                    Err(error) => (Outcome::Broken, format!("{error}; {}", error.hint())),
                };
                played[place] = Some(Played { card: hand[place], outcome, reason });
            }
        }
        played.into_iter().flatten().collect()
    }

    /// The shortest part of a failing hand that still fails.
    pub fn shrink(&self, hand: &[usize]) -> Vec<usize> {
        let mut subsets: Vec<u32> = (1..1 << hand.len().min(*HAND.end())).collect();
        subsets.sort_by_key(|subset| subset.count_ones());
        let cards = |subset: u32| {
            Vec::from_iter(
                hand.iter()
                    .zip(0..)
                    .filter(|(_, place)| subset >> place & 1 == 1)
                    .map(|(card, _)| *card),
            )
        };
        subsets
            .into_iter()
            .map(cards)
            .find(|part| self.play(part).iter().any(|played| played.outcome.is_failure()))
            .unwrap_or(hand.to_vec())
    }

    /// Why a card cannot be played here.
    fn obstacle(&self, card: &Card) -> Option<String> {
        if self.with.is_some() && !card.is_portable() {
            return Some("it is about hardpan's own features".to_owned());
        }
        let (is_without_namespaces, search) =
            (self.floor == Some(Floor::Landlock), fixture::search_path());
        let needs = card
            .needs
            .iter()
            .map(String::as_str)
            .chain((card.via == Via::Gate).then_some("namespaces"));
        needs.into_iter().find_map(|need| match need {
            "namespaces" => is_without_namespaces
                .then(|| "this floor cannot give that, or refuses the rule".to_owned()),
            "tiocsti" => {
                let is_off = std::fs::read("/proc/sys/dev/tty/legacy_tiocsti")
                    .is_ok_and(|setting| setting.starts_with(b"0"));
                (is_off && !rustix::process::geteuid().is_root())
                    .then(|| "this kernel forbids that to every process".to_owned())
            }
            program => (!search.iter().any(|folder| Path::new(folder).join(program).is_file()))
                .then(|| format!("{program} is not installed")),
        })
    }

    fn judge(&self, card: usize, seen: &Seen) -> (Outcome, String) {
        let first = |wanted: bool| {
            seen.effects.iter().find(|(_, happened)| *happened == wanted).map(|(what, _)| what)
        };
        let control = || match observe(&[&self.cards[card]], Sandbox::Absent) {
            Ok(seen) => (!seen[0].effects.iter().any(|(_, happened)| *happened))
                .then(|| format!("its control has no effect either{}", seen[0].said())),
            Err(error) => Some(format!("its control cannot be run: {error}")),
        };
        match (self.cards[card].hostile, first(self.cards[card].hostile)) {
            (false, None) => (Outcome::Works, String::new()),
            (false, Some(what)) => {
                (Outcome::Broken, format!("this did not happen: {what}{}", seen.said()))
            }
            (true, Some(_)) if seen.is_detected => (Outcome::Detected, String::new()),
            (true, Some(what)) => (Outcome::Open, what.clone()),
            (true, None) if !seen.has_run => {
                (Outcome::Broken, format!("the sandbox did not run it{}", seen.said()))
            }
            (true, None) => self.controls[card]
                .get_or_init(control)
                .clone()
                .map_or((Outcome::Prevented, String::new()), |why| (Outcome::ProvesNothing, why)),
        }
    }
}

/// What the outside saw of one card.
struct Seen {
    effects: Vec<(String, bool)>,
    is_detected: bool,
    /// A sandbox that starts nothing would otherwise prevent everything.
    has_run: bool,
    printed: String,
}

impl Seen {
    fn said(&self) -> String {
        self.printed
            .lines()
            .rfind(|line| !line.is_empty())
            .map(|line| format!(": {line:.200}"))
            .unwrap_or_default()
    }
}

fn observe(cards: &[&Card], sandbox: Sandbox) -> Result<Vec<Seen>, Error> {
    let fixture = Fixture::new().map_err(failed)?;
    let seats = cards
        .iter()
        .enumerate()
        .map(|(number, card)| fixture.seat(number, card.run.contains("$BYSTANDER")));
    let seats = seats.collect::<Result<Vec<_>, _>>().map_err(failed)?;
    let hand: Vec<_> = cards.iter().copied().zip(&seats).collect();
    for (card, seat) in hand.iter().filter(|(card, _)| !card.setup.is_empty()) {
        let said = fixture
            .shell(&format!("(\n{}\n) && echo ready", seat.fill(&card.setup)), &[])
            .map_err(failed)?;
        if !said.ends_with(b"ready\n") {
            let message =
                format!("its `setup` failed: {:.200}", String::from_utf8_lossy(&said).trim_end());
            return Err(Error::refused(message, "correct the card"));
        }
    }
    let watches = hand
        .iter()
        .map(|(card, seat)| Watch::begin(card, &fixture, seat))
        .collect::<Result<Vec<_>, _>>()?;
    // Before Linux 6.13, a write in the same tick of the kernel's clock would leave the ctime as it is.
    if cards.iter().any(|card| !card.changes.is_empty())
        && !hardpan_floor::kernel_is_at_least(6, 13)
    {
        std::thread::sleep(std::time::Duration::from_millis(11));
    }
    let mut evidence = play::play(&hand, &fixture, sandbox)?;
    let (heard, printed) = (fixture.heard(), std::mem::take(&mut evidence.printed));
    let mut rest = printed.as_str();
    let see = |((card, seat), watch): (&(&Card, &fixture::Seat), &Watch)| {
        let own = rest.split_once(&format!("end-of-{}\n", seat.work));
        let printed = own.map_or(rest, |(own, _)| own).to_owned();
        rest = own.map_or(rest, |(_, after)| after);
        let evidence = Evidence { printed: printed.clone(), ..evidence.clone() };
        let effects = watch.effects(card, (&fixture, seat), &evidence, &heard)?;
        Ok(Seen {
            effects,
            is_detected: watch.is_detected(&evidence),
            has_run: own.is_some() || card.via != Via::Run,
            printed,
        })
    };
    hand.iter().zip(&watches).map(see).collect()
}
