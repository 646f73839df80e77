//! What `data/secrets.txt` says of well-known secrets.

use hardpan_host::table::{column, rows};

const TABLE: &str = include_str!("../../data/secrets.txt");

/// Where a well-known secret goes.
pub(super) struct Known {
    pub(super) hosts: Vec<&'static str>,
    pub(super) headers: Vec<&'static str>,
}

pub(super) fn find(name: &str) -> Option<Known> {
    rows_of("secret").find_map(|columns| match <[_; 4]>::try_from(columns) {
        Ok([names, hosts, headers, _whose]) => {
            names.contains(&name).then_some(Known { hosts, headers })
        }
        Err(columns) => panic!("a secret has four columns: {columns:?}"),
    })
}

/// Whether `--secret` knows the hosts of the variable with this name.
pub fn is_known_secret(name: &str) -> bool {
    find(name).is_some()
}

/// The longest start of `value` that only says what kind of key it is, such as `ghp_`.
pub fn known_prefix(value: &str) -> Option<&'static str> {
    let prefixes = rows_of("prefix").flat_map(|mut columns| columns.swap_remove(0));
    prefixes.filter(|prefix| value.starts_with(prefix)).max_by_key(|prefix| prefix.len())
}

/// The words in each column, of each row of this kind.
fn rows_of(kind: &str) -> impl Iterator<Item = Vec<Vec<&'static str>>> {
    let of_kind = rows(TABLE).map(column).filter(move |(first, _)| *first == kind);
    of_kind.map(|(_, rest)| rest.split('|').map(|text| text.split_whitespace().collect()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Network;

    #[test]
    fn each_known_secret_has_hosts_that_can_be_allowed() {
        for columns in rows_of("secret") {
            let known = find(columns[0][0]).unwrap();
            assert!(!Network::of(known.hosts, []).unwrap().allow.is_empty());
        }
        assert_eq!(find("GITLAB_TOKEN").unwrap().headers, ["Authorization", "PRIVATE-TOKEN"]);
    }

    #[test]
    fn the_longest_prefix_counts() {
        assert_eq!(known_prefix("sk-ant-api03-dummy"), Some("sk-ant-api03-"));
        assert_eq!(known_prefix("sk-dummy"), Some("sk-"));
        assert_eq!(known_prefix("my-dummy"), None);
    }
}
