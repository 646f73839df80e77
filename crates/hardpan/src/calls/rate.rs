//! A tool's `max_calls`: at most N calls in any period of some length.
//!
//! The window slides. A call fits once the Nth latest of the calls before it is a whole period old. The
//! guard takes those times from the state folder, and a replay takes them from the receipts.

use std::time::{Duration, SystemTime};

use hardpan_envelope::{Denial, Rate};

/// How many of a tool's latest calls its rates can depend on, or `None` if it has no rate.
pub(super) fn times_needed(rates: &[&Rate]) -> Option<u64> {
    rates.iter().map(|rate| rate.most).max()
}

/// Denies a call at the time `now` if `rate` has no room for it. `nth_latest` is the time of the
/// `rate.most`th latest call, if there have been as many.
pub(super) fn check_rate(
    tool: &str,
    rate: &Rate,
    nth_latest: Option<SystemTime>,
    now: SystemTime,
) -> Result<(), Denial> {
    let Some(oldest) = nth_latest else { return Ok(()) };
    let wait = time_until_room(oldest, rate.period, now);
    if wait.is_zero() {
        return Ok(());
    }

    let whole_seconds = Duration::from_secs(wait.as_secs().saturating_add(1));
    Err(Denial::new(
        format!("tools.{tool}.max_calls"),
        rate.origin.clone(),
        format!("`{tool}` has reached its limit of {}", rate.text),
        format!("call again in {}", humantime::format_duration(whole_seconds)),
    ))
}

/// How long it is from `now` until the call at `oldest` is `period` old.
fn time_until_room(oldest: SystemTime, period: Duration, now: SystemTime) -> Duration {
    match now.duration_since(oldest) {
        Ok(age) => period.saturating_sub(age),
        // The clock has been set back, which frees no place.
        Err(ahead) => period.saturating_add(ahead.duration()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_slides_and_a_clock_that_is_set_back_frees_no_place() {
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let wait_at = |now| time_until_room(at(100), Duration::from_secs(10), at(now)).as_secs();

        assert_eq!(wait_at(103), 7);
        assert_eq!(wait_at(110), 0);
        assert_eq!(wait_at(500), 0);
        assert_eq!(wait_at(90), 20);
    }
}
