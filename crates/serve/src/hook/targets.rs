//! What a call of an agent's own tool would touch. An error is a reason to block the call.

use std::path::Path;

use hardpan::calls::Target;
use hardpan::envelope::HostName;
use serde_json::{Map, Value};

use super::paths::{PathReader, start_of_glob};
use super::table::{self, FieldUse};

const MOST_TARGETS: usize = 1000;
/// How the lines of a Codex patch start that name a file.
const PATCH_HEADERS: [&str; 4] =
    ["*** Add File: ", "*** Delete File: ", "*** Update File: ", "*** Move to: "];

/// The targets of a call of `tool`. A tool that is not in the table has none, and so has to be in `[tools]`.
pub(super) fn of_call(
    tool: &str,
    params: &Map<String, Value>,
    paths: PathReader,
) -> Result<Vec<Target>, String> {
    let Some(uses) = table::uses_of(tool) else { return Ok(Vec::new()) };

    let mut collector = Collector { tool, params, paths, targets: Vec::new() };
    for field_use in &uses {
        collector.collect(field_use)?;
    }
    collector.refuse_guessed_file()?;

    match collector.targets.len() {
        0 => Err(format!("this call of {tool} names nothing to check")),
        1..=MOST_TARGETS => Ok(collector.targets),
        _ => Err(format!("this call of {tool} names more than {MOST_TARGETS} things")),
    }
}

/// Gathers the targets of one call.
struct Collector<'a> {
    tool: &'a str,
    params: &'a Map<String, Value>,
    paths: PathReader<'a>,
    targets: Vec<Target>,
}

impl<'a> Collector<'a> {
    fn collect(&mut self, field_use: &FieldUse) -> Result<(), String> {
        match *field_use {
            FieldUse::Read(field) => {
                for path in self.texts(field)? {
                    self.add_read(self.paths, path)?;
                }
            }
            FieldUse::Write(field) => {
                for path in self.texts(field)? {
                    self.add_write(path)?;
                }
            }
            FieldUse::Search { folder, glob } => self.add_search(folder, glob)?,
            FieldUse::Patch(field) => {
                for patch in self.texts(field)? {
                    // One more than the most is enough to have the call refused.
                    for path in patched_paths(patch).take(MOST_TARGETS + 1) {
                        self.add_write(path)?;
                    }
                }
            }
            FieldUse::Fetch(field) => {
                for url in self.texts(field)? {
                    self.add_fetch(url)?;
                }
            }
            FieldUse::Links(field) => {
                for url in self.texts(field)?.into_iter().flat_map(urls_in) {
                    self.add_fetch(url)?;
                }
            }
        }
        Ok(())
    }

    /// The texts in a field, which may be missing, one text, or a list of them.
    fn texts(&self, field: &str) -> Result<Vec<&'a str>, String> {
        let values = match self.params.get(field) {
            None | Some(Value::Null) => &[][..],
            Some(Value::Array(values)) => values,
            Some(value) => std::slice::from_ref(value),
        };

        let mut texts = Vec::new();
        for value in values {
            match value.as_str() {
                Some(text) if !text.contains('\0') => texts.push(text),
                _ => return Err(format!("`{field}` of {} is not plain text", self.tool)),
            }
        }
        Ok(texts)
    }

    fn add_read(&mut self, paths: PathReader, path: &str) -> Result<(), String> {
        self.targets.extend(paths.readings(path)?.into_iter().map(Target::Read));
        Ok(())
    }

    fn add_write(&mut self, path: &str) -> Result<(), String> {
        self.targets.extend(self.paths.readings(path)?.into_iter().map(Target::Write));
        Ok(())
    }

    fn add_fetch(&mut self, url: &str) -> Result<(), String> {
        let Some(target) = fetch_target(url) else {
            return Err("a URL has to be http or https, with a plain host and no login".to_owned());
        };
        self.targets.push(target);
        Ok(())
    }

    /// Adds the folder that is searched, by default the current one, and where each glob starts in it.
    fn add_search(&mut self, folder_field: &str, glob_field: &str) -> Result<(), String> {
        let named = self.texts(folder_field)?.first().copied().unwrap_or_default();
        for folder in self.paths.readings(named)? {
            let in_folder = PathReader { folder: &folder, ..self.paths };
            for glob in self.texts(glob_field)?.into_iter().take(MOST_TARGETS + 1) {
                self.add_read(in_folder, start_of_glob(glob)?)?;
            }
            self.targets.push(Target::Read(folder));
        }
        Ok(())
    }

    /// If a relative path does not exist, Gemini's `replace` looks for any file that ends in it.
    fn refuse_guessed_file(&self) -> Result<(), String> {
        for path in self.texts("file_path")? {
            if self.tool == "replace"
                && Path::new(path).is_relative()
                && !self.paths.folder.join(path).exists()
            {
                return Err("there is no such file; give its whole path".to_owned());
            }
        }
        Ok(())
    }
}

/// The paths in a patch's headers. This takes more for a header than Codex would, and never less.
fn patched_paths(patch: &str) -> impl Iterator<Item = &str> {
    patch.lines().filter_map(|line| {
        PATCH_HEADERS.iter().find_map(|header| line.trim_start().strip_prefix(header))
    })
}

/// The words of a text that could be URLs. JavaScript counts a byte order mark as white space.
fn urls_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|gap: char| gap.is_whitespace() || gap == '\u{feff}');
    words.filter(|word| word.contains("://"))
}

/// The host and port of a URL, or `None` for whatever a browser's parser would have to repair or decode.
fn fetch_target(url: &str) -> Option<Target> {
    let (scheme, rest) = url.split_once("://")?;
    let default_port = match scheme.to_ascii_lowercase().as_str() {
        "http" => 80,
        "https" => 443,
        _ => return None,
    };

    let authority = rest.split(['/', '?', '#']).next()?;
    let (host, port) = HostName::with_port(authority)?;
    Some(Target::Fetch(host, port.unwrap_or(default_port)))
}
