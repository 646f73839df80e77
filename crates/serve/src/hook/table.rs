//! Reading `data/agent_tools.txt`, which says what each of the agents' own tools does with its fields.

const TABLE: &str = include_str!("../../data/agent_tools.txt");

/// What a tool does with a field of its input. Each string is a field's name.
#[derive(Debug, PartialEq)]
pub(super) enum FieldUse {
    /// It reads the path.
    Read(&'static str),
    /// It changes the path.
    Write(&'static str),
    /// It reads, below a folder, what a glob names.
    Search { folder: &'static str, glob: &'static str },
    /// It changes the paths in the patch.
    Patch(&'static str),
    /// It fetches the URL.
    Fetch(&'static str),
    /// It fetches each URL in the text.
    Links(&'static str),
}

/// What `tool` does with its fields, or `None` if it is not in the table.
pub(super) fn uses_of(tool: &str) -> Option<Vec<FieldUse>> {
    let (_name, columns) = rows().find(|(name, _columns)| *name == tool)?;
    let parse = |column| parse_column(column).expect("a test reads every column of the table");
    Some(columns.split_whitespace().map(parse).collect())
}

/// Each tool's name, and the rest of its line.
fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
}

fn parse_column(column: &'static str) -> Option<FieldUse> {
    let (action, field) = column.split_once(':')?;
    match action {
        "read" => Some(FieldUse::Read(field)),
        "write" => Some(FieldUse::Write(field)),
        "search" => field.split_once(',').map(|(folder, glob)| FieldUse::Search { folder, glob }),
        "patch" => Some(FieldUse::Patch(field)),
        "fetch" => Some(FieldUse::Fetch(field)),
        "links" => Some(FieldUse::Links(field)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_column_of_the_table_is_understood() {
        for (tool, _columns) in rows() {
            assert!(!uses_of(tool).unwrap().is_empty(), "{tool}");
        }
        assert_eq!(
            uses_of("web_fetch").unwrap(),
            [FieldUse::Fetch("url"), FieldUse::Links("prompt")]
        );
        assert_eq!(uses_of("Bash"), None);
    }
}
