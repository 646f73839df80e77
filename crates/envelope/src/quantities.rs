//! Durations and sizes, as a file has them.

use std::ops::Range;
use std::time::Duration;

use toml::Spanned;

use crate::document::Document;
use crate::error::Error;
use crate::origin::Origin;

/// The sizes that can be meant, in bytes. No program starts in less, and more would overflow.
const SIZES: Range<f64> = 1e6..1e18;

/// Reads a time limit, such as "90s" or "1h 30m".
pub fn duration<T>(
    text: &Spanned<String>,
    document: &Document<T>,
) -> Result<(Duration, Origin), Error> {
    let origin = document.origin(&text.span());
    let Ok(time) = humantime::parse_duration(text.get_ref()) else {
        let hint = "write a number and a unit, such as \"90s\" or \"30m\"";
        return Err(Error::new(format!("`{text}` is not a duration"), hint).at(&origin));
    };
    nonzero(time, origin)
}

/// Refuses a time limit of zero, which other programs take for no limit.
pub(crate) fn nonzero(time: Duration, origin: Origin) -> Result<(Duration, Origin), Error> {
    if time.is_zero() {
        return Err(Error::new("the time limit is zero", "leave it out for no limit").at(&origin));
    }
    Ok((time, origin))
}

/// Reads a size, such as "512MiB", into bytes.
pub(crate) fn size<T>(
    text: &Spanned<String>,
    document: &Document<T>,
) -> Result<(u64, Origin), Error> {
    let origin = document.origin(&text.span());
    match bytes_in(text.get_ref()) {
        Some(bytes) if SIZES.contains(&bytes) => Ok((bytes as u64, origin)),
        _ => {
            let hint = "write a number and a unit, such as \"512MiB\" or \"4GiB\"";
            Err(Error::new(format!("`{text}` is not a size of 1 MB or more"), hint).at(&origin))
        }
    }
}

/// `GiB` and `G` count in 1024s, and `GB` in 1000s. `None` unless `text` is a number and a unit.
fn bytes_in(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let (prefix, ending) = unit.split_at_checked(1)?;
    let power = match prefix {
        "k" => 1,
        "m" => 2,
        "g" => 3,
        "t" => 4,
        _ => return None,
    };
    let base: f64 = match ending {
        "" | "ib" => 1024.0,
        "b" => 1000.0,
        _ => return None,
    };
    let number: f64 = number.trim().parse().ok()?;
    Some(number * base.powi(power))
}
