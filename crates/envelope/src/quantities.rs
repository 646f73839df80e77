//! Durations and sizes, as a file has them.

use std::time::Duration;

use toml::Spanned;

use crate::document::Document;
use crate::{Error, Origin};

pub(crate) fn nonzero(time: Duration, origin: Origin) -> Result<(Duration, Origin), Error> {
    match time.is_zero() {
        true => Err(Error::new("the time limit is zero", "leave it out for no limit").at(&origin)),
        false => Ok((time, origin)),
    }
}

pub fn duration<T>(
    text: &Spanned<String>,
    document: &Document<T>,
) -> Result<(Duration, Origin), Error> {
    let origin = document.origin(&text.span());
    let time = humantime::parse_duration(text.get_ref()).map_err(|_| {
        Error::new(
            format!("`{text}` is not a duration"),
            "write a number and a unit, such as \"90s\" or \"30m\"",
        )
        .at(&origin)
    })?;
    nonzero(time, origin)
}

/// In bytes. `GiB` and `G` count in 1024s, and `GB` in 1000s.
pub(crate) fn size(text: &Spanned<String>, document: &Document) -> Result<(u64, Origin), Error> {
    let (written, origin) =
        (text.get_ref().trim().to_ascii_lowercase(), document.origin(&text.span()));
    let (number, unit) =
        written.split_at(written.find(char::is_alphabetic).unwrap_or(written.len()));
    let factor = unit.split_at_checked(1).and_then(|(prefix, rest)| {
        let base = [("ib", 1024f64), ("", 1024.0), ("b", 1000.0)]
            .into_iter()
            .find(|(ending, _)| *ending == rest)?
            .1;
        Some(base.powi("kmgt".find(prefix)? as i32 + 1))
    });
    let bytes =
        number.trim().parse::<f64>().ok().zip(factor).map(|(number, factor)| number * factor);
    match bytes.filter(|bytes| (1e6..1e18).contains(bytes)) {
        Some(bytes) => Ok((bytes as u64, origin)),
        None => Err(Error::new(
            format!("`{text}` is not a size of 1 MB or more"),
            "write a number and a unit, such as \"512MiB\" or \"4GiB\"",
        )
        .at(&origin)),
    }
}
