//! The names of tools and parameters.

/// The placeholder for a call's state path, which no parameter of a command can be called.
pub const STATE: &str = "state";

pub(super) const LONGEST_NAME: usize = 128;

/// Whether this can name a tool or a parameter.
pub fn is_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:/".contains(&byte);
    (1..=LONGEST_NAME).contains(&name.len()) && name.bytes().all(is_plain)
}
