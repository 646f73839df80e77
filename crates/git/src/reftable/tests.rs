//! Checks the reader and the writer against git itself, which has to be 2.45 or later.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::*;

const HASHES: [Hash; 2] = [Hash::Sha1, Hash::Sha256];

struct Repository {
    scratch: tempfile::TempDir,
    hash: Hash,
}

impl Repository {
    /// Makes a repository with two commits, and an annotated tag `v1`.
    fn new(hash: Hash) -> Self {
        let repository = Self { scratch: tempfile::tempdir().unwrap(), hash };
        let format = if hash == Hash::Sha1 { "sha1" } else { "sha256" };
        repository.sh(&format!(
            "git init -q -b main --ref-format=reftable --object-format={format}
            git config user.name 'A Tester'; git config user.email tester@example.com
            echo 1 > file; git add file; git commit -qm one; echo 2 > file; git commit -qam two
            git tag -am note v1"
        ));
        repository
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.scratch.path()).env_clear();
        shell.env("PATH", std::env::var_os("PATH").unwrap());
        shell.env("GIT_COMMITTER_DATE", "1700000000 +0000");
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}\n{}", output.stderr.as_bstr());
        String::from_utf8(output.stdout).unwrap()
    }

    fn id(&self, revision: &str) -> ObjectId {
        self.sh(&format!("git rev-parse '{revision}'")).trim().parse().unwrap()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(".git/reftable").join(name)
    }

    fn files(&self) -> Vec<Vec<u8>> {
        let names = table_names(&fs::read(self.path("tables.list")).unwrap()).unwrap();
        names.iter().map(|name| fs::read(self.path(name)).unwrap()).collect()
    }

    fn stack(&self) -> Stack {
        let mut stack = Stack::default();
        for file in self.files() {
            stack.push(Table::parse(&file, self.hash).unwrap());
        }
        stack
    }

    fn append(&self, table: &Table) {
        let name = table.file_name(0xabc);
        fs::write(self.path(&name), table.render(self.hash)).unwrap();
        self.sh(&format!("echo {name} >> .git/reftable/tables.list"));
    }

    /// Checks that git sees the refs of `stack`, and its logs of these refs.
    #[track_caller]
    fn assert_is(&self, stack: &Stack, logs: &[&str]) {
        let mut refs = String::new();
        for record in stack.refs.values() {
            let name = record.name.as_bstr();
            match record.target.as_ref().unwrap() {
                Target::Object(id) if name.starts_with(b"refs/") => {
                    refs += &format!("{id} {name}\n")
                }
                Target::Object(id) => assert_eq!(self.id(&name.to_string()), *id),
                Target::Symbolic(target) => {
                    assert_eq!(
                        self.sh(&format!("git symbolic-ref {name}")).trim(),
                        target.as_bstr()
                    );
                }
            }
            if let Some(peeled) = record.peeled {
                refs += &format!("{peeled} {name}^{{}}\n");
            }
        }
        assert_eq!(self.sh("git show-ref --dereference"), refs);
        for name in logs {
            let line = |entry: &LogEntry| {
                let LogEntry { new, time, .. } = entry;
                let who = entry.name.as_bstr();
                let email = entry.email.as_bstr();
                format!("{new} {who} {email} {name}@{{{time}}} {}", entry.message.as_bstr())
            };
            let log: String = stack.logs[name.as_bytes()].values().rev().map(line).collect();
            let format = "--date=unix --format='%H %gn %ge %gD %gs'";
            assert_eq!(self.sh(&format!("git log --walk-reflogs {format} {name}")), log);
        }
    }
}

fn branch(name: &str, update_index: u64, id: Option<ObjectId>) -> RefRecord {
    let name = format!("refs/heads/{name}").into_bytes();
    RefRecord { name, update_index, target: id.map(Target::Object), peeled: None }
}

fn move_of_main(update_index: u64, id: ObjectId, message: &str) -> LogRecord {
    let entry = LogEntry {
        old: id,
        new: id,
        name: b"Some One".to_vec(),
        email: b"one@example.com".to_vec(),
        time: 1_700_000_000 + update_index,
        zone: -200,
        message: format!("{message}\n").into_bytes(),
    };
    LogRecord { name: b"refs/heads/main".to_vec(), update_index, entry: Some(entry) }
}

#[test]
fn what_git_wrote_reads_as_git_reads_it() {
    for hash in HASHES {
        let repository = Repository::new(hash);
        // So many refs take several blocks and indexes, and keep later tables from being merged in.
        repository.sh(
            "seq 2000 | sed 's|.*|create refs/heads/many/& HEAD|' | git update-ref -m made --stdin
            for n in 3 4 5; do echo $n > file; git stash -q; done
            git stash drop -q 'stash@{1}'; git branch -qD many/7; git switch -qc other HEAD~",
        );
        let stack = repository.stack();
        assert!(repository.files().len() > 1);
        assert_eq!(stack.logs[&b"refs/stash"[..]].len(), 2);
        assert!(!stack.logs.contains_key(&b"refs/heads/many/7"[..]));
        let logs = ["HEAD", "refs/stash", "refs/heads/many/1999"];
        repository.assert_is(&stack, &logs);

        repository.sh("git config reftable.blockSize 512; git pack-refs");
        assert_eq!(repository.stack(), stack);
    }
}

#[test]
fn git_reads_and_extends_what_was_rendered() {
    for hash in HASHES {
        let repository = Repository::new(hash);
        let head = repository.id("HEAD");
        let parent = repository.id("HEAD~");
        let mut stack = repository.stack();
        let first = stack.max_update_index + 1;
        let last = first + 499;

        let mut refs: Vec<_> =
            (0..2000).map(|n| branch(&n.to_string(), last, Some(parent))).collect();
        refs.push(branch("7", first, Some(head)));
        let tag = stack.refs[&b"refs/tags/v1"[..]].clone();
        refs.push(RefRecord { name: b"refs/tags/v2".to_vec(), update_index: last, ..tag.clone() });
        refs.push(RefRecord { update_index: last, target: None, peeled: None, ..tag });
        let target = Some(Target::Symbolic(b"refs/heads/7".to_vec()));
        refs.push(RefRecord { name: b"HEAD".to_vec(), update_index: last, target, peeled: None });
        let logs = (first..=last).map(|index| move_of_main(index, head, "moved")).collect();
        let both = Table { min_update_index: first, max_update_index: last, refs, logs };

        let dropped = LogRecord { entry: None, ..move_of_main(first, head, "") };
        let only_logs = Table {
            logs: vec![dropped, move_of_main(last + 1, head, "last")],
            ..Table::empty(last + 1)
        };
        let only_refs = Table { refs: vec![branch("8", last + 2, None)], ..Table::empty(last + 2) };

        for table in [both, only_logs, only_refs, Table::empty(last + 3)] {
            repository.append(&table);
            stack.push(table);
            repository.assert_is(&stack, &["refs/heads/main"]);
            assert_eq!(repository.stack(), stack);
        }
        assert_eq!(repository.id("1999"), parent);
        assert_eq!(repository.id("HEAD"), head);
        repository.sh("git commit -qm three --allow-empty; git pack-refs; git fsck --strict");
        assert_eq!(repository.id("7~"), head);
        assert_eq!(
            repository.stack().logs[&b"refs/heads/main"[..]],
            stack.logs[&b"refs/heads/main"[..]]
        );
    }
}

#[test]
fn records_larger_than_the_usual_block_are_kept_whole() {
    let repository = Repository::new(Hash::Sha1);
    let head = repository.id("HEAD");
    let mut stack = repository.stack();
    let index = stack.max_update_index + 1;
    let mut random = fastrand::Rng::with_seed(1);
    let message: String = (0..20_000).map(|_| random.alphanumeric()).collect();
    let table = Table {
        min_update_index: index,
        max_update_index: index,
        refs: vec![branch(&"long".repeat(2000), index, Some(head))],
        logs: vec![move_of_main(index, head, &message)],
    };
    assert_eq!(Table::parse(&table.render(Hash::Sha1), Hash::Sha1).unwrap(), table);
    repository.append(&table);
    stack.push(table);
    repository.assert_is(&stack, &["refs/heads/main"]);
}

#[test]
fn a_damaged_table_is_refused_or_read_as_one_that_can_be_rendered() {
    let repository = Repository::new(Hash::Sha1);
    repository.sh("git pack-refs");
    let whole = repository.files().remove(0);
    assert!(Table::parse(&whole, Hash::Sha256).is_err());
    for size in 0..whole.len() {
        assert!(Table::parse(&whole[..size], Hash::Sha1).is_err(), "cut to {size}");
    }
    let mut random = fastrand::Rng::with_seed(2);
    let mut refused = 0;
    for _ in 0..3000 {
        let mut damaged = whole.clone();
        for _ in 0..random.usize(1..4) {
            damaged[random.usize(..whole.len())] = random.u8(..);
        }
        match Table::parse(&damaged, Hash::Sha1) {
            Ok(table) => assert_eq!(Table::parse(&table.render(Hash::Sha1), Hash::Sha1), Ok(table)),
            Err(_) => refused += 1,
        }
    }
    // Nothing guards the bytes of a ref's name or id.
    assert!((1500..3000).contains(&refused), "{refused}");
}

#[test]
fn a_small_table_cannot_stand_for_a_vast_one() {
    // Each key takes a few bytes, and repeats 900 KB of the one before.
    let empty = Table::empty(1).render(Hash::Sha1);
    let (header, footer) = empty.split_at(24);
    let shared = 900_000;
    let mut records =
        [&[0][..], &write::varint(shared << 3), &vec![b'a'; shared as usize], &[0]].concat();
    for number in 0..1000 {
        records.extend(write::varint(shared));
        records.extend(format!("{}{number:03}\0", char::from(3 << 3)).bytes());
    }
    let length = (header.len() + BLOCK_HEADER + records.len() + 2) as u32;
    let file = [header, b"r", &length.to_be_bytes()[1..], &records, &[0, 0], footer].concat();
    assert_eq!(
        Table::parse(&file, Hash::Sha1),
        Err(Corrupt("a table's records take over 512 MiB"))
    );
}

#[test]
fn a_list_names_only_files_beside_it() {
    assert_eq!(table_names(b"0x01-0x02-ab.ref\n\nb.log").unwrap(), ["0x01-0x02-ab.ref", "b.log"]);
    for list in ["../config\n", "/etc/passwd\n", "..\n", "a/b.ref\n", "a\0.ref\n"] {
        assert!(table_names(list.as_bytes()).is_err(), "{list:?}");
    }
    assert!(table_names("a.ref\n".repeat(MOST_TABLES + 1).as_bytes()).is_err());
}
