//! What the command line asks for. Each word is `GROUP` or `GROUP/PART,PART`.

/// The arguments, without the flags that cargo adds.
pub fn words() -> Vec<String> {
    std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect()
}

/// Whether `word` asks for the group, or for some of it.
pub fn names_group(word: &str, group: &str) -> bool {
    match word.split_once('/') {
        Some((name, _parts)) => name == group,
        None => group.contains(word),
    }
}

/// Those of the group's `parts` that are asked for. If none is named, that is all of them.
pub fn parts<'a, T>(group: &str, parts: &'a [T], word_of: fn(&T) -> &str) -> Vec<&'a T> {
    let words = words();
    let mut named = Vec::new();
    for word in &words {
        if let Some(list) = word.strip_prefix(&format!("{group}/")) {
            named.extend(list.split(','));
        }
    }

    let known: Vec<_> = parts.iter().map(word_of).collect();
    for word in &named {
        assert!(known.contains(word), "`{group}` has no `{word}`. It has: {}", known.join(", "));
    }
    parts.iter().filter(|part| named.is_empty() || named.contains(&word_of(part))).collect()
}
