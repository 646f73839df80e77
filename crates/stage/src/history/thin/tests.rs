use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hardpan_host::Host;
use tempfile::TempDir;

use super::*;
use crate::history::objects::NewObjects;
use crate::history::snapshot::Snapshot;
use crate::history::{Checkpoint, Folders, Summary};
use crate::manifest::{Base, Entry};
use crate::project::Project;

const NOW: u64 = 100 * DAY;
const MINUTE: u64 = 60;
const FILE_BYTES: usize = 1 << 20;

struct Fixture {
    history: Timeline,
    folder: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let top = folder.path();
        let project = Project {
            workspace: top.to_owned(),
            repository: None,
            host: Arc::new(Host::new(top, [("HOME".into(), top.into())]).unwrap()),
            ignored_by_envelope: Arc::new(|_| vec![]),
            has_writers: |_| Ok(false),
            on_wait: Arc::new(|_| {}),
        };
        let [history, journals, stages] =
            ["history", "journals", "stages"].map(|name| top.join(name));
        fs::create_dir_all(stages.join("default")).unwrap();
        let history = Timeline::new(Folders { history, journals, stages }, Arc::new(project));
        Self { history, folder }
    }

    /// Adds a checkpoint of one file of its own, and returns its number.
    fn add(&self, age: u64, cause: Cause, label: Option<&str>, bytes: usize) -> u64 {
        let number = self.history.next_number().unwrap();
        let mut objects = NewObjects::new(&self.history);
        let mut snapshot = Snapshot::default();
        let file = self.folder.path().join("file");
        snapshot.manifest.entries.insert(&file, Entry { staged: None, base: Base::default() });
        snapshot.contents.insert(&file, objects.add(&vec![number as u8; bytes]).unwrap());
        let root = snapshot.store(&mut objects).unwrap();
        objects.commit().unwrap();

        let event = Event::Checkpoint(Checkpoint { root, label: label.map(Into::into), cause });
        let record = Record::new(number, "default", event, Summary::default());
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(NOW - age);
        self.history.add_numbered(&record.made_at(time)).unwrap();
        number
    }

    /// Thins the history, and returns the numbers that are left. Each has to have its content still.
    fn thin(&self, most_bytes: u64) -> Vec<u64> {
        self.history.thin(NOW, most_bytes).unwrap();
        let records = self.history.records().unwrap();
        for record in &records {
            let snapshot = self.history.load(record.checkpoint().unwrap().root).unwrap();
            let (_, content) = snapshot.contents.iter().next().unwrap();
            assert_eq!(self.history.read_object(*content).unwrap()[0], record.number as u8);
        }
        records.iter().map(|record| record.number).collect()
    }
}

#[test]
fn checkpoints_thin_out_with_age() {
    let fixture = Fixture::new();
    let mut expected = Vec::new();
    for (age, cause, label, is_kept) in [
        (90 * DAY, Cause::Asked, Some("label"), true),
        (31 * DAY, Cause::BeforeDiscard, None, false),
        (31 * DAY, Cause::AfterRun, None, false),
        (9 * DAY - HOUR, Cause::BeforeDiscard, None, true),
        (9 * DAY - 2 * HOUR, Cause::AfterRun, None, false),
        (9 * DAY - 9 * HOUR, Cause::AfterRun, None, true),
        (2 * DAY - MINUTE, Cause::Pause, None, false),
        (2 * DAY - 50 * MINUTE, Cause::Pause, None, true),
        (2 * DAY - 70 * MINUTE, Cause::Pause, None, true),
        (4 * HOUR - MINUTE, Cause::Pause, None, false),
        (4 * HOUR - 9 * MINUTE, Cause::Pause, None, true),
        (4 * HOUR - 11 * MINUTE, Cause::Pause, None, true),
        (2 * HOUR - 1, Cause::Pause, None, true),
        (2 * HOUR - 2, Cause::Pause, None, true),
    ] {
        let number = fixture.add(age, cause, label, 1);
        expected.extend(is_kept.then_some(number));
    }
    assert_eq!(fixture.thin(MOST_BYTES), expected);
}

#[test]
fn past_the_cap_the_oldest_go_and_their_space_is_freed() {
    let fixture = Fixture::new();
    let labelled = fixture.add(MINUTE, Cause::Asked, Some("label"), FILE_BYTES);
    let automatic = [(); 6].map(|()| fixture.add(MINUTE, Cause::Pause, None, FILE_BYTES));

    // There is room for two, beside the label's and the stage's last.
    let kept = fixture.thin(FILE_BYTES as u64 * 5 / 2);
    assert_eq!(kept, [labelled, automatic[3], automatic[4], automatic[5]]);
    let objects = fs::read_dir(fixture.history.path(OBJECTS)).unwrap();
    let sizes = objects.map(|object| object.unwrap().metadata().unwrap().len());
    assert_eq!(sizes.filter(|&size| size == FILE_BYTES as u64).count(), kept.len());
}
