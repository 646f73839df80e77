//! Git's wildcards, matched in bounded time.
//!
//! Git's own matcher and `gix-glob` both recurse at each `**/`, so a line with twenty of them takes
//! hours on a deep path. Here only the latest wildcard is ever retried, and a match takes at most
//! the glob's length times the path's.

use std::cell::Cell;

/// How much more matching may cost, counted in bytes of glob that are compared.
#[derive(Debug)]
pub struct Budget(Cell<u64>);

impl Budget {
    /// A budget of so many steps.
    pub fn of(steps: u64) -> Self {
        Self(Cell::new(steps))
    }

    /// A budget that is never spent, for globs and names whose lengths are limited in another way.
    pub fn unlimited() -> Self {
        Self::of(u64::MAX)
    }

    /// Takes `steps` off, and says whether any are left.
    pub fn spend(&self, steps: usize) -> bool {
        self.0.set(self.0.get().saturating_sub(steps as u64));
        !self.is_spent()
    }

    /// Once it is spent nothing matches, so the caller has to discard its results.
    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

/// Whether `glob` matches all of one `name`. It may have `*`, `?`, `[…]` and backslashes.
pub fn matches_name(glob: &[u8], name: &[u8], budget: &Budget) -> bool {
    // Most globs end in a literal byte, and most names in another.
    if glob.last().is_some_and(|last| !b"*?]".contains(last) && name.last() != Some(last)) {
        budget.spend(1);
        return false;
    }
    let mut in_glob = 0;
    let mut in_name = 0;
    // What follows the latest `*`, and where in the name that was last tried.
    let mut retry = None;
    loop {
        if glob.get(in_glob) == Some(&b'*') {
            in_glob += 1;
            retry = Some((in_glob, in_name));
            budget.spend(1);
            continue;
        }
        let Some(&byte) = name.get(in_name) else { return in_glob == glob.len() };
        let (length, is_match) = first_element(&glob[in_glob..], byte);
        if !budget.spend(length.max(1)) {
            return false;
        }
        if is_match {
            in_glob += length;
            in_name += 1;
            continue;
        }
        let Some((after_star, tried)) = retry else { return false };
        in_glob = after_star;
        in_name = tried + 1;
        retry = Some((in_glob, in_name));
    }
}

/// Whether `globs` match all of `names`, one for one, except that `**` takes any number of names.
pub fn matches_names(globs: &[Vec<u8>], names: &[&[u8]], budget: &Budget) -> bool {
    let mut in_globs = 0;
    let mut in_names = 0;
    let mut retry = None;
    while budget.spend(1) {
        let glob = globs.get(in_globs);
        if glob.is_some_and(|glob| glob == b"**") {
            in_globs += 1;
            retry = Some((in_globs, in_names));
            continue;
        }
        let Some(name) = names.get(in_names) else { return glob.is_none() };
        if glob.is_some_and(|glob| matches_name(glob, name, budget)) {
            in_globs += 1;
            in_names += 1;
            continue;
        }
        let Some((after_stars, tried)) = retry else { return false };
        in_globs = after_stars;
        in_names = tried + 1;
        retry = Some((in_globs, in_names));
    }
    false
}

/// Splits a path's glob into one for each name, as [`matches_names`] takes them.
pub fn split(mut glob: &[u8]) -> Vec<Vec<u8>> {
    let mut globs = Vec::new();
    let mut current = Vec::new();
    while !glob.is_empty() {
        // A slash in brackets, as in `[^/]`, separates nothing.
        let (element, rest) = glob.split_at(first_element(glob, 0).0);
        match element {
            b"/" | b"\\/" => globs.push(std::mem::take(&mut current)),
            _ => current.extend(element),
        }
        glob = rest;
    }
    globs.push(current);
    for glob in globs.iter_mut().filter(|glob| glob.iter().all(|&byte| byte == b'*')) {
        glob.truncate(2);
    }
    // `a/**` is what is in `a`, without `a` itself.
    if globs.last().is_some_and(|last| last == b"**") {
        globs.push(b"*".to_vec());
    }
    globs
}

/// The length of the literal, `?` or set that `glob` starts with, and whether it matches `byte`.
fn first_element(glob: &[u8], byte: u8) -> (usize, bool) {
    match glob {
        [] => (0, false),
        [b'?', ..] => (1, true),
        [b'\\'] => (1, false),
        [b'\\', escaped, ..] => (2, *escaped == byte),
        // As in git, a glob with a faulty set matches nothing.
        [b'[', ..] => set(glob, byte).unwrap_or((glob.len(), false)),
        [literal, ..] => (1, *literal == byte),
    }
}

/// The length of the set that `glob` starts with, and whether `byte` is in it. It is `None` if it is never closed, or names an unknown class.
fn set(glob: &[u8], byte: u8) -> Option<(usize, bool)> {
    let is_negated = matches!(glob.get(1), Some(b'!' | b'^'));
    let members = &glob[1 + usize::from(is_negated)..];
    let mut rest = members;
    let mut is_member = false;
    // The next `]`, counted from the end. It is kept so that `[:[:[:…` is searched only once.
    let mut closing_from_end = usize::MAX;
    loop {
        if rest.first() == Some(&b']') && rest.len() < members.len() {
            return Some((glob.len() - rest.len() + 1, is_member != is_negated));
        }
        if let [b'[', b':', class @ ..] = rest {
            if closing_from_end > class.len() {
                closing_from_end = class.len() - class.iter().position(|&byte| byte == b']')?;
            }
            let (class, closing) = class.split_at(class.len() - closing_from_end);
            if let Some(class) = class.strip_suffix(b":") {
                is_member |= is_in_class(class, byte)?;
                rest = &closing[1..];
                continue;
            }
        }
        let low = take_literal(&mut rest)?;
        is_member |= byte == low;
        if let [b'-', after @ ..] = rest
            && after.first() != Some(&b']')
        {
            rest = after;
            is_member |= (low..=take_literal(&mut rest)?).contains(&byte);
        }
    }
}

fn take_literal(glob: &mut &[u8]) -> Option<u8> {
    let ([b'\\', literal, rest @ ..] | [literal, rest @ ..]) = *glob else { return None };
    *glob = rest;
    Some(*literal)
}

fn is_in_class(class: &[u8], byte: u8) -> Option<bool> {
    Some(match class {
        b"alnum" => byte.is_ascii_alphanumeric(),
        b"alpha" => byte.is_ascii_alphabetic(),
        b"blank" => b" \t".contains(&byte),
        b"cntrl" => byte.is_ascii_control(),
        b"digit" => byte.is_ascii_digit(),
        b"graph" => byte.is_ascii_graphic(),
        b"lower" => byte.is_ascii_lowercase(),
        b"print" => byte.is_ascii_graphic() || byte == b' ',
        b"punct" => byte.is_ascii_punctuation(),
        b"space" => b" \t\n\r".contains(&byte),
        b"upper" => byte.is_ascii_uppercase(),
        b"xdigit" => byte.is_ascii_hexdigit(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use gix_glob::wildmatch::Mode;

    use super::*;

    fn matches_path(glob: &str, path: &str, budget: &Budget) -> bool {
        let names: Vec<_> = path.split('/').map(str::as_bytes).collect();
        matches_names(&split(glob.as_bytes()), &names, budget)
    }

    #[test]
    fn random_globs_match_as_in_gitoxide() {
        let pieces = [
            "a",
            "b",
            "1",
            "*",
            "*",
            "?",
            "/",
            "/",
            "**",
            "**/",
            "/**",
            "[ab]",
            "[!a]",
            "[^/]",
            "[a-b]",
            "[]a]",
            "[a-]",
            "[[:digit:]]",
            "\\a",
            "\\*",
            "]",
            "-",
        ];
        let names = ["a", "b", "1", "ab", "ba", "aab", "*", "]", "-", "a1b"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut matched = 0;
        for _ in 0..50_000 {
            let glob: String =
                (0..random.usize(1..6)).map(|_| random.choice(pieces).unwrap()).collect();
            let path: Vec<_> =
                (0..random.usize(1..4)).map(|_| random.choice(names).unwrap()).collect();
            let path = path.join("/");
            // An ignore rule loses its last slash before it is matched.
            let glob = glob.trim_end_matches('/');
            let expected =
                gix_glob::wildmatch(glob.into(), (&*path).into(), Mode::NO_MATCH_SLASH_LITERAL);
            assert_eq!(matches_path(glob, &path, &Budget::unlimited()), expected, "{glob} {path}");
            matched += usize::from(expected);
        }
        assert!(matched > 1000, "{matched}");
    }

    #[test]
    fn a_match_costs_no_more_than_the_glob_times_the_path() {
        let deep = ["a"; 100].join("/");
        let long = "a".repeat(255);
        for (glob, path) in [
            ("**/".repeat(100) + "[b]", &deep),
            ("**/a/".repeat(40) + "[b]", &deep),
            ("*a".repeat(100) + "[b]", &long),
            ("*[[:a]".repeat(100) + "[b]", &long),
        ] {
            let budget = Budget::of((glob.len() * path.len()) as u64);
            assert!(!matches_path(&glob, path, &budget));
            assert!(!budget.is_spent(), "{glob}");
        }
        assert!(matches_path(&"*a".repeat(100), &long, &Budget::unlimited()));
    }
}
