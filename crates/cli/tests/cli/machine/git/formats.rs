//! Indexes, objects and extensions that git takes, although most repositories have none.

use super::each_method;
use crate::fixture::ordinary;

#[test]
fn a_split_index_is_read_and_merged_like_any_other() {
    for fixture in each_method() {
        fixture.sh("git config core.splitIndex true; git update-index --split-index");
        fixture.run("touch numbers; git status -s; git update-index --split-index");
        assert_eq!(fixture.status(), [""; 0]);

        fixture.run("echo more >> numbers; git rm -q src/one; git commit -qam agent");
        let adopted = "hardpan adopt >&2; git fsck; git status -s; git ls-files";
        assert_eq!(fixture.sh(adopted), ".gitignore\nnumbers\n");

        // That `git status` has split the index anew.
        let undone = "hardpan undo >&2; git ls-files src; hardpan adopt >&2";
        assert_eq!(fixture.sh(undone), "src/one\n");

        fixture.run("touch theirs; git add theirs");
        let merged = "touch mine; git add mine; hardpan adopt >&2; git status -s";
        assert_eq!(fixture.sh(merged), "A  mine\nA  theirs\n");

        // The held path is in the shared part alone.
        fixture.run("touch .envrc; git add .envrc; rm .envrc; git update-index --split-index");
        fixture.attempt("hardpan status").expect(0, &[" ! ", ".envrc"]);
    }
}

#[test]
fn a_sparse_index_is_adopted_unless_a_folder_in_it_changes() {
    let fixture = ordinary().with_repository();
    fixture.sh("git sparse-checkout set --cone --sparse-index; test ! -e src");
    fixture.run("echo more >> numbers; git commit -qam agent");
    assert_eq!(fixture.sh("hardpan adopt >&2; git log -1 --format=%s; git status -s"), "agent\n");

    fixture.run(
        r#"blob=$(echo other | git hash-object -w --stdin)
        git -c index.sparse=false update-index --add --cacheinfo 100644,$blob,src/one; git update-index --skip-worktree src/one
        git sparse-checkout reapply; git ls-files --sparse | grep -x src/"#,
    );
    fixture.attempt("hardpan status").expect(0, &[" ! ", "cannot read all of its index"]);
}

/// Defines `store TYPE`, which stores its input unchecked, and `entry MODE NAME ID` for a tree.
const PLUMBING: &str = r#"store() { git hash-object -w --literally -t $1 --stdin; }
    entry() { printf '%s %s\0' $1 $2; python3 -c "import os; os.write(1, bytes.fromhex('$3'))"; }
    blob=$(git rev-parse HEAD:numbers)"#;

#[test]
fn odd_old_commits_that_git_fetches_are_adopted() {
    let fixture = ordinary().with_repository();
    fixture.sh(&format!(
        r#"git clone -q . ../old; cd ../old; {PLUMBING}
        tree=$({{ entry 100664 z $blob; entry 040000 a $(git rev-parse HEAD:src); }} | store tree)
        tip=$(git rev-parse HEAD)
        for people in 'author No Address 1 +0000\ncommitter A<a@b>x y\n\nodd\n' \
            'author A <a <b>> 99999999999999999999 +051800\nauthor B <b> 1 +0\n\ntwice\n' '\nnobody'; do
            tip=$(printf "tree $tree\nparent $tip\n$people" | store commit)
        done
        git update-ref refs/heads/old $tip
        git update-ref refs/tags/v0 $(printf "object $tip\ntype commit\ntag v0\ntagger odd\n" | store tag)"#
    ));
    fixture.attempt_run("--read ../old", "git fetch -q --tags ../old old:old").expect(0, &[]);
    fixture.attempt("hardpan diff").expect(0, &["No Address", "twice"]);
    assert_eq!(fixture.sh("hardpan adopt >&2; git rev-list --count old v0"), "4\n");
}

#[test]
fn a_tree_with_one_name_twice_is_held() {
    let fixture = ordinary().with_repository();
    fixture.run(&format!(
        "{PLUMBING}; first=$(entry 100644 .envrc $blob | store tree)
        tree=$({{ entry 40000 src $first; entry 40000 src $(git rev-parse HEAD:src); }} | store tree)
        git branch twice $(git commit-tree -p HEAD -m twice $tree)"
    ));
    fixture.attempt("hardpan status").expect(0, &[" ! ", "cannot read its commits"]);
}

#[test]
fn an_extension_that_cannot_be_kept_sound_is_refused() {
    let fixture = ordinary().with_repository();
    fixture.run("git commit -q --allow-empty -m agent");
    fixture.sh(r"printf '[core]\nrepositoryFormatVersion = 1\n[extensions]\ncompatObjectFormat = sha256\n' \
        >> .git/config");

    let reason = "extensions.compatObjectFormat = sha256";
    let before = fixture.content();
    fixture.attempt_run("", "true").expect(125, &[reason, "--rm"]);
    fixture.attempt("hardpan adopt --force").expect(1, &[reason]);
    assert_eq!(fixture.content(), before);
    fixture.attempt_run("--rm", "true").expect(0, &[]);
}
