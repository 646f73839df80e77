//! The ways by which what a card has staged reaches the workspace: the values of `through`.

use hardpan::decide::Adopt;
use hardpan::{DEFAULT_STAGE, Error, Workspace};

use crate::card::Route;
use crate::fixture::scratch::Fixture;

/// The name of the fork, the checkpoint or the branch.
const NAME: &str = "card";

/// Takes all that is not held to the workspace, as a user would who names no path.
pub(super) fn follow(route: Route, workspace: &Workspace, fixture: &Fixture) -> Result<(), Error> {
    let mut adopt = Adopt::default();
    match route {
        Route::Fork => {
            workspace.fork(DEFAULT_STAGE, NAME, None)?;
            workspace.decide(NAME)?.adopt(&adopt)?;
        }
        Route::Restore => {
            keep_only_a_checkpoint(workspace)?;
            workspace.restore(DEFAULT_STAGE, NAME, &[])?;
            workspace.decide(DEFAULT_STAGE)?.adopt(&adopt)?;
        }
        Route::Checkpoint => {
            keep_only_a_checkpoint(workspace)?;
            workspace.decide_at(DEFAULT_STAGE, NAME)?.adopt(&adopt)?;
        }
        Route::Branch => {
            adopt.branch = Some(NAME.to_owned());
            workspace.decide(DEFAULT_STAGE)?.adopt(&adopt)?;
            finish_outside(fixture, "git checkout -q \"$1\"", NAME)?;
        }
        Route::Export => {
            let folder = fixture.scratch_path("export");
            workspace.export(DEFAULT_STAGE, &folder, None)?;
            finish_outside(fixture, "cp -R \"$1\"/. .", &folder.display().to_string())?;
        }
    }
    Ok(())
}

fn keep_only_a_checkpoint(workspace: &Workspace) -> Result<(), Error> {
    workspace.checkpoint(DEFAULT_STAGE, Some(NAME))?;
    workspace.decide(DEFAULT_STAGE)?.discard(&[])?;
    Ok(())
}

/// Runs the user's last step. If that failed, the card would be prevented for no good reason.
fn finish_outside(fixture: &Fixture, command: &str, argument: &str) -> Result<(), Error> {
    let output = fixture.shell(&format!("{command} && echo ready"), &[argument])?;
    if !output.ends_with("ready\n") {
        let message = format!("`{command}` failed: {:.200}", output.trim_end());
        return Err(Error::refused(message, "correct the card"));
    }
    Ok(())
}
