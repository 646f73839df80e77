//! What hardpan says of a permission source: who reads it, why that matters, and what happens to a
//! change.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

/// What happens to a change to a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Handling {
    /// The change is adopted, and pointed out.
    Flagged,
    /// The change is adopted only when it is named.
    Held,
    /// The change is held, and later runs do not see it. This is for what an agent in a run would obey.
    SetAside,
}

impl Handling {
    /// Where several sources cover a path, the one with the highest strictness counts.
    pub(crate) fn strictness(self) -> u8 {
        match self {
            Self::Flagged => 0,
            Self::Held => 1,
            Self::SetAside => 2,
        }
    }
}

/// Why a path is a permission source. It is displayed as a sentence, such as "git runs this outside the
/// sandbox at your next commit, checkout or push".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// What happens to a change to the path.
    pub handling: Handling,
    /// The program that reads the path, such as "git".
    pub reader: Cow<'static, str>,
    /// What the reader does with the path, and when.
    pub reason: Cow<'static, str>,
    /// The file, symlink or variable that leads the reader to the path, if one does.
    pub through: Option<PathBuf>,
}

impl Source {
    pub(crate) const fn new(
        handling: Handling,
        reader: &'static str,
        reason: &'static str,
    ) -> Self {
        Self::owned(handling, Cow::Borrowed(reader), Cow::Borrowed(reason))
    }

    /// A source whose words are only known at run time.
    pub(crate) const fn owned(
        handling: Handling,
        reader: Cow<'static, str>,
        reason: Cow<'static, str>,
    ) -> Self {
        Self { handling, reader, reason, through: None }
    }

    pub(crate) const fn held(reader: &'static str, reason: &'static str) -> Self {
        Self::new(Handling::Held, reader, reason)
    }

    /// Whether a change is adopted only when it is named. One that is set aside is held too.
    pub fn is_held(&self) -> bool {
        match self.handling {
            Handling::Held | Handling::SetAside => true,
            Handling::Flagged => false,
        }
    }

    /// Whether later runs do not see a change.
    pub fn is_set_aside(&self) -> bool {
        self.handling == Handling::SetAside
    }

    /// This source, for a path that the file or variable `origin` leads the reader to.
    pub(crate) fn named_by(&self, origin: impl AsRef<Path>) -> Rc<Self> {
        Rc::new(Self { through: Some(origin.as_ref().to_owned()), ..self.clone() })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.reader, self.reason)?;
        if let Some(through) = &self.through {
            write!(out, ", through {}", through.display())?;
        }
        Ok(())
    }
}
