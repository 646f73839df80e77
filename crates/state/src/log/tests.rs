//! The log under damage, kills and concurrent writers.

use std::fs;
use std::ops::ControlFlow;
use std::sync::Barrier;

use super::line::{Line, Link};
use super::verify::Fault;
use super::{CURRENT, LARGEST_RECORD, Log};
use crate::error::Error;
use crate::hash::Hash;

fn log_of(records: u64, full_size: u64) -> (tempfile::TempDir, Log) {
    let scratch = tempfile::tempdir().unwrap();
    let log = Log::in_folder(scratch.path(), full_size);
    for number in 1..=records {
        assert_eq!(log.append(&format!("\"n\":{number}")).unwrap().number, number);
    }
    (scratch, log)
}

fn lines(log: &Log) -> Vec<String> {
    fs::read_to_string(log.folder.join(CURRENT))
        .unwrap()
        .split_inclusive('\n')
        .map(Into::into)
        .collect()
}

fn first_bad(log: &Log, content: impl AsRef<[u8]>, head: Hash) -> Option<u64> {
    fs::write(log.folder.join(CURRENT), content).unwrap();
    log.verify(None, Some(head)).unwrap().err().map(|broken| broken.number)
}

#[test]
fn any_changed_dropped_or_reordered_record_is_the_first_bad_one() {
    let (_scratch, log) = log_of(4, u64::MAX);
    let good = lines(&log);
    let head = log.verify(None, None).unwrap().unwrap().hash;
    for index in 0..good.len() {
        let start = good[..index].concat().len();
        let expected = Some(index as u64 + 1);
        for at in start..start + good[index].len() {
            let mut changed = good.concat().into_bytes();
            changed[at] ^= 1;
            assert_eq!(first_bad(&log, changed, head), expected, "byte {at}");
        }
        let mut dropped = good.clone();
        dropped.remove(index);
        assert_eq!(first_bad(&log, dropped.concat(), head), expected);
        for other in index + 1..good.len() {
            let mut reordered = good.clone();
            reordered.swap(index, other);
            assert_eq!(first_bad(&log, reordered.concat(), head), expected);
        }
    }
    assert_eq!(first_bad(&log, good.concat(), head), None);
}

#[test]
fn a_record_that_was_sealed_again_does_not_fit_its_successor() {
    let (_scratch, log) = log_of(2, u64::MAX);
    let forged = Link::START.next_record("\"n\":9").1 + &lines(&log)[1];
    fs::write(log.folder.join(CURRENT), forged).unwrap();
    assert_eq!(log.verify(None, None).unwrap().unwrap_err().fault, Fault::Unlinked);
}

#[test]
fn a_write_cut_at_any_byte_leaves_a_chain_that_goes_on() {
    let (_scratch, log) = log_of(2, u64::MAX);
    let good = lines(&log);
    for length in 0..good.concat().len() {
        fs::write(log.folder.join(CURRENT), &good.concat()[..length]).unwrap();
        // A writer that is killed in the middle of its line has not copied its link.
        fs::remove_file(&log.last_receipt).unwrap();
        let before = log.verify(None, None).unwrap().unwrap().number;
        assert_eq!(before as usize, (length + 1) / good[0].len());
        log.append("\"n\":3").unwrap();
        assert_eq!(log.verify(None, None).unwrap().unwrap().number, before + 1);
    }
}

#[test]
fn a_damaged_last_line_stops_no_work_and_is_still_found() {
    let (_scratch, log) = log_of(2, u64::MAX);
    fs::write(log.folder.join(CURRENT), lines(&log).concat() + "scribble\n").unwrap();
    assert_eq!(log.append("\"n\":4").unwrap().number, 4);
    assert_eq!(log.verify(None, None).unwrap().unwrap_err().number, 3);
}

#[test]
fn a_record_of_a_later_format_is_neither_cut_off_nor_followed() {
    for ending in ["\n", ""] {
        let (_scratch, log) = log_of(2, u64::MAX);
        let content = lines(&log).concat() + "{\"format\":2,\"number\":3}" + ending;
        fs::write(log.folder.join(CURRENT), &content).unwrap();
        assert!(matches!(log.append("\"n\":4"), Err(Error::Format { found, .. }) if found == "2"));
        assert_eq!(lines(&log).concat(), content);
        assert_eq!(log.verify(None, None).unwrap().unwrap_err().fault, Fault::Later(2));
    }
}

#[test]
fn the_chain_runs_through_full_files_and_from_an_archived_one() {
    let (_scratch, log) = log_of(0, 1000);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for _ in 0..25 {
                    log.append("\"n\":0").unwrap();
                }
            });
        }
    });
    let last = log.verify(None, None).unwrap().unwrap();
    assert_eq!((last.number, log.closed_files().unwrap().len()), (200, 33));

    let oldest = &log.closed_files().unwrap()[0];
    let archived = fs::read_to_string(oldest).unwrap();
    fs::remove_file(oldest).unwrap();
    assert_eq!(log.verify(None, None).unwrap().unwrap_err().fault, Fault::Misplaced(7));
    let after = Line::parse(archived.lines().last().unwrap().as_bytes()).unwrap().link.hash;
    assert_eq!(log.verify(Some(after), None).unwrap(), Ok(last));
}

#[test]
fn a_long_record_is_followed_and_an_overlong_one_refused() {
    let (_scratch, log) = log_of(1, u64::MAX);
    let fields = |length: usize| format!("\"n\":\"{}\"", "x".repeat(length - 6));
    log.append(&fields(LARGEST_RECORD)).unwrap();
    assert!(log.append(&fields(LARGEST_RECORD + 1)).is_err());
    log.append("\"n\":3").unwrap();
    assert_eq!(log.verify(None, None).unwrap().unwrap().number, 3);
}

#[test]
fn the_first_writers_can_come_at_once() {
    for _ in 0..200 {
        let (_scratch, log) = log_of(0, u64::MAX);
        let start = Barrier::new(4);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    start.wait();
                    log.append("\"n\":0").unwrap();
                });
            }
        });
        assert_eq!(log.verify(None, None).unwrap().unwrap().number, 4);
    }
}

#[test]
fn a_last_record_that_was_sealed_again_is_found_before_and_after_the_next() {
    let (_scratch, log) = log_of(1, u64::MAX);
    fs::write(log.folder.join(CURRENT), Link::START.next_record("\"n\":9").1).unwrap();
    assert_eq!(log.verify(None, None).unwrap().unwrap_err().fault, Fault::Rewritten);
    log.append("\"n\":2").unwrap();
    assert_eq!(log.verify(None, None).unwrap().unwrap_err().fault, Fault::Unlinked);
}

#[test]
fn a_last_receipt_file_that_is_behind_is_no_break() {
    let (_scratch, log) = log_of(1, u64::MAX);
    let behind = fs::read(&log.last_receipt).unwrap();
    for (number, content) in [(2, &behind[..]), (3, &[]), (4, &behind)] {
        assert_eq!(log.append("\"n\":0").unwrap().number, number);
        fs::write(&log.last_receipt, content).unwrap();
        assert_eq!(log.verify(None, None).unwrap().unwrap().number, number);
    }
}

#[test]
fn a_damaged_last_receipt_file_stops_no_work_and_a_later_one_does() {
    let (_scratch, log) = log_of(1, u64::MAX);
    fs::write(&log.last_receipt, [0; 200]).unwrap();
    assert!(log.verify(None, None).is_err());
    log.append("\"n\":2").unwrap();
    assert_eq!(log.verify(None, None).unwrap().unwrap().number, 2);

    fs::write(&log.last_receipt, "last-receipt 2 more").unwrap();
    assert!(matches!(log.append("\"n\":3"), Err(Error::Format { found, .. }) if found == "2"));
    assert_eq!(lines(&log).len(), 2);
}

#[test]
fn reading_from_a_number_starts_shortly_before_it_in_whichever_file() {
    let (_scratch, log) = log_of(1000, 64 << 10);
    for from in (1..=1000).step_by(37).chain([1000]) {
        let mut numbers = Vec::new();
        log.each_line_from::<()>(from, |line, _file, _line_number| {
            numbers.push(Line::parse(line).unwrap().link.number);
            ControlFlow::Continue(())
        })
        .unwrap();
        assert!((from.saturating_sub(60)..=from).contains(&numbers[0]), "from {from}");
        assert_eq!(numbers, Vec::from_iter(numbers[0]..=1000));
    }
}

#[test]
fn a_follower_gets_each_record_once_though_files_close_and_it_restarts() {
    let (_scratch, log) = log_of(0, 1000);
    let mut random = fastrand::Rng::with_seed(1);
    let mut written = 0;
    let mut numbers = Vec::new();
    while written < 100 || numbers.len() < written {
        if written < 100 {
            for _ in 0..random.usize(..8) {
                written = log.append("\"n\":0").unwrap().number as usize;
            }
        }
        let mut follower = log.follow("collector").unwrap().unwrap();
        assert!(log.follow("collector").unwrap().is_none());
        for record in follower.unread(random.usize(1..1500)).unwrap() {
            assert!(!record.breaks_chain);
            numbers.push(record.link.number as usize);
            follower.advance(record.link).unwrap();
        }
    }
    assert_eq!(numbers, Vec::from_iter(1..=written));
}

#[test]
fn a_followers_place_in_another_format_is_refused_and_kept() {
    let (scratch, log) = log_of(1, 1000);
    drop(log.follow("collector").unwrap());
    let file = crate::children(&scratch.path().join("exports")).unwrap()[0].join("sent");
    fs::write(&file, "# hardpan export, format 2\n").unwrap();
    assert!(matches!(log.follow("collector"), Err(Error::Format { .. })));
    assert!(file.exists());
}
