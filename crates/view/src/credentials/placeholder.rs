//! Recognising a value that only stands for a variable, as `${NPM_TOKEN}` does.

/// What tools write before and after a variable's name: Maven, most others, NuGet and mise.
const DELIMITERS: [(&str, &str); 8] = [
    ("${env.", "}"),
    ("${", "}"),
    ("${", "?}"),
    ("${", "-}"),
    ("${", ":-}"),
    ("%", "%"),
    ("{{env.", "}}"),
    ("{{ env.", " }}"),
];

/// The variable that `value` stands for, if it has nothing else in it.
pub(crate) fn variable_in(value: &[u8]) -> Option<&[u8]> {
    for (before, after) in DELIMITERS {
        if let Some(rest) = value.strip_prefix(before.as_bytes())
            && let Some(name) = rest.strip_suffix(after.as_bytes())
            && is_name(name)
        {
            return Some(name);
        }
    }
    // A password can start with a dollar sign too, so without braces only capitals count.
    let name = value.strip_prefix(b"$")?;
    (is_name(name) && !name.iter().any(u8::is_ascii_lowercase)).then_some(name)
}

fn is_name(name: &[u8]) -> bool {
    let starts_well = name.first().is_some_and(|first| !first.is_ascii_digit());
    starts_well && name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
}
