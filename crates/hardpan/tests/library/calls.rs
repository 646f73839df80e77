//! The verdicts on calls. These tools have no command, so nothing is started.

use hardpan::calls::Call;
use hardpan::envelope::Flags;
use hardpan::{Error, ErrorKind};
use serde_json::{Value, json};

use crate::fixture::Fixture;

fn call_to(tool: &str, state: Option<&str>, params: Value) -> Call {
    let mut call = Call::new(tool, serde_json::from_value(params).unwrap());
    call.state = state.map(Into::into);
    call
}

/// The key of the rule behind a denial.
#[track_caller]
fn rule_of(denial: &Error) -> &str {
    assert_eq!(denial.kind(), ErrorKind::Denied, "{denial:#?}");
    denial.rule().unwrap().0
}

#[test]
fn the_first_step_that_fails_is_the_one_reported() {
    let fixture = Fixture::new();
    fixture.envelope(
        "[calls]\nallowed_state_paths = ['s']\n[tools.t]\nmax_calls = '1/h'\nparams.n.type = 'integer'",
    );
    let workspace = fixture.workspace();
    let guard = workspace.guard(&Flags::default(), "test");

    // A dry run does not use up the hour's one call.
    let allowed = call_to("t", Some("s"), json!({ "n": 1 }));
    guard.dry_run(&allowed).unwrap();
    assert!(guard.call(&allowed).unwrap().action.is_none());

    let all_wrong = call_to("u", Some("x"), json!({ "n": "x" }));
    workspace.kill_switch().halt(None).unwrap();
    assert_eq!(rule_of(&guard.call(&all_wrong).unwrap_err()), "halt");
    workspace.kill_switch().resume().unwrap();

    for (call, rule) in [
        (all_wrong, "calls.allowed_state_paths"),
        (call_to("u", Some("s"), json!({ "n": "x" })), "tools"),
        (call_to("t", Some("s"), json!({ "n": 1, "m": 1 })), "tools.t.params"),
        (call_to("t", Some("s"), json!({ "n": "x" })), "tools.t.params.n.type"),
        (allowed.clone(), "tools.t.max_calls"),
    ] {
        assert_eq!(rule_of(&guard.call(&call).unwrap_err()), rule);
    }
    assert_eq!(rule_of(&guard.dry_run(&allowed).unwrap_err()), "tools.t.max_calls");
}
