//! Approving what a workspace's envelope grants.

use std::path::Path;

use hardpan::ErrorKind;
use hardpan::calls::Call;
use hardpan::envelope::Flags;

use crate::fixture::Fixture;

/// Calls the tool `t`, which has no command, so that only the envelope decides.
fn call(fixture: &Fixture) -> Result<(), ErrorKind> {
    let guard = fixture.workspace().guard(&Flags::default(), "test");
    match guard.call(&Call::new("t", serde_json::Map::new())) {
        Ok(_) => Ok(()),
        Err(error) => Err(error.kind()),
    }
}

#[test]
fn a_file_that_only_restricts_needs_no_trust() {
    let fixture = Fixture::new();
    fixture.write("hardpan.toml", "[files]\nhide = ['secret']\n[limits]\ntime = '1h'");
    assert_eq!(fixture.workspace().untrusted().unwrap().len(), 0);
}

#[test]
fn a_grant_works_from_its_approval_until_that_is_revoked() {
    let fixture = Fixture::new();
    let workspace = fixture.workspace();
    fixture.write("hardpan.toml", "[tools.t]");
    assert_eq!(call(&fixture), Err(ErrorKind::Untrusted));

    let untrusted = workspace.untrusted().unwrap().remove(0);
    assert_eq!(untrusted.file, fixture.path("hardpan.toml"));
    assert!(untrusted.is_first);
    workspace.trust(&untrusted).unwrap();
    assert_eq!(call(&fixture), Ok(()));

    assert!(workspace.revoke_trust(Path::new("hardpan.toml")).unwrap());
    assert_eq!(call(&fixture), Err(ErrorKind::Untrusted));
    assert!(!workspace.revoke_trust(Path::new("hardpan.toml")).unwrap());
}

#[test]
fn an_approval_is_for_the_content_that_was_shown() {
    let fixture = Fixture::new();
    let workspace = fixture.workspace();
    fixture.write("hardpan.toml", "[files]\nread = ['../one']\nhide = ['secret']");
    let shown = workspace.untrusted().unwrap().remove(0);

    fixture.write("hardpan.toml", "[files]\nread = ['../one', '../two']");
    workspace.trust(&shown).unwrap();

    let changed = workspace.untrusted().unwrap().remove(0);
    assert!(!changed.is_first);
    assert_eq!(changed.grants, [r#"read = ["../two"]"#]);
    assert_eq!(changed.lifts, [r#"hide = ["secret"]"#]);
}
