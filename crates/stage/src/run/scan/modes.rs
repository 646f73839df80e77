//! Remembers the modes that a run gave to the paths which a scan has to unlock.
//!
//! If hardpan is killed during a scan, the next one finds those paths unlocked, and takes their true
//! modes from this log. Each line has an inode and a mode, in decimal.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::{At, Result};
use crate::stage::MODES;

/// Modes by inode, so that all hard links to a file get the same one.
pub(super) struct ModeLog {
    file: PathBuf,
    modes: HashMap<u64, u32>,
}

impl ModeLog {
    /// Reads what earlier scans of the same run have logged in the stage's `folder`.
    pub(super) fn load(folder: &Path) -> Result<Self> {
        let file = folder.join(MODES);
        let text = match fs::read_to_string(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => read.at("read", &file)?,
        };

        // A line that a crash cut short is passed over. Its chmod was still to come.
        let mut modes = HashMap::new();
        for line in text.split_inclusive('\n') {
            if let Some(line) = line.strip_suffix('\n')
                && let Some((inode, mode)) = line.split_once(' ')
                && let (Ok(inode), Ok(mode)) = (inode.parse(), mode.parse())
            {
                modes.insert(inode, mode);
            }
        }
        Ok(Self { file, modes })
    }

    pub(super) fn get(&self, inode: u64) -> Option<u32> {
        self.modes.get(&inode).copied()
    }

    pub(super) fn append(&mut self, inode: u64, mode: u32) -> io::Result<()> {
        let mut log = File::options().append(true).create(true).open(&self.file)?;
        log.write_all(format!("{inode} {mode}\n").as_bytes())?;
        self.modes.insert(inode, mode);
        Ok(())
    }
}
