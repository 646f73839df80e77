//! Other people's sandboxes, and how each is run fairly. `benches/peers/install` installs them.
//!
//! Each may write to the workspace with its `.git`, to `/tmp` and to the user's caches, and has no
//! network. Its update checks and telemetry are off, and all else is as its makers ship it.

use std::path::PathBuf;
use std::process::Stdio;

use crate::fixture::{self, Fixture};

pub struct Peer {
    /// What chooses it on the command line.
    pub word: &'static str,
    pub name: &'static str,
    program: &'static str,
    /// What goes between the program and the command.
    arguments: &'static str,
    variables: &'static [(&'static str, &'static str)],
    /// A script that writes its settings.
    settings: &'static str,
}

pub const PEERS: &[Peer] = &[
    Peer {
        word: "bubblewrap",
        name: "bubblewrap",
        program: "bwrap",
        // Its overlay would drop each command's writes, so the workspace is bound instead.
        arguments: "--ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --bind {workspace} {workspace} \
                    --bind {home}/.cache {home}/.cache --bind {home}/.npm {home}/.npm \
                    --unshare-all --die-with-parent --new-session --",
        variables: &[],
        settings: "",
    },
    Peer {
        word: "codex",
        name: "Codex",
        program: "codex",
        arguments: "sandbox --permission-profile day --",
        variables: &[],
        // Its own profile for a workspace keeps `.git` read-only, so that no commit could be made.
        settings: r#"cat > ~/.codex/config.toml <<END
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
default_permissions = "day"

[permissions.day]
extends = ":workspace"
network.enabled = false
filesystem = { "$PWD/.git" = "write", "$HOME/.cache" = "write", "$HOME/.npm" = "write" }
END"#,
    },
    Peer {
        word: "srt",
        name: "sandbox-runtime",
        program: "srt",
        arguments: "--",
        // Each start leaves a socket in the first. The second is the command's own TMPDIR.
        variables: &[("TMPDIR", "{home}/.cache"), ("CLAUDE_CODE_TMPDIR", "/tmp")],
        settings: r#"cat > ~/.srt-settings.json <<END
{
  "network": { "allowedDomains": [], "deniedDomains": [] },
  "filesystem": { "allowWrite": [".", "/tmp", "~/.cache", "~/.npm"], "denyWrite": [], "denyRead": [] }
}
END"#,
    },
    Peer {
        word: "nono",
        name: "nono",
        program: "nono",
        // It refuses a grant of all the dotfiles, since `~/.npmrc` leads there.
        arguments: "run --silent --block-net --allow-cwd --allow {workspace} --allow /tmp \
                    --allow {home}/.cache --allow {home}/.npm --read /usr --read /etc \
                    --read {home}/miniforge3 --read {home}/dotfiles/hooks \
                    --read-file {home}/dotfiles/gitconfig --read-file {home}/dotfiles/gitconfig-work \
                    --read-file {home}/dotfiles/ignore --read-file {home}/dotfiles/message \
                    --read-file {home}/dotfiles/ripgreprc --",
        variables: &[("NONO_NO_UPDATE_CHECK", "1")],
        settings: "",
    },
    Peer {
        word: "sandlock",
        name: "sandlock",
        program: "sandlock",
        // It has no network unless that is granted.
        arguments: "run -r /usr -r /etc -r /proc -r /dev -r {home}/dotfiles -r {home}/miniforge3 \
                    -w /dev/null -w /tmp -w {workspace} -w {home}/.cache -w {home}/.npm --",
        variables: &[],
        settings: "",
    },
];

/// Where `benches/peers/install` has put the peers, and the project for a day's work.
pub fn folder() -> PathBuf {
    let default = concat!(env!("CARGO_TARGET_TMPDIR"), "/bench-peers");
    std::env::var_os("PEERS").unwrap_or(default.into()).into()
}

impl Peer {
    /// Sets the peer up in a furnished home. Returns what to put before a command, or why it cannot run.
    pub fn set_up(&self, fixture: &mut Fixture) -> Result<String, String> {
        let pinned = folder().join("bin").join(self.program);
        let program = if pinned.exists() { Some(pinned) } else { fixture::on_path(self.program) };
        let program = program.ok_or("it is not installed. See crates/cli/benches/peers/install")?;

        fixture.shell(&format!("mkdir -p ~/.cache ~/.npm\n{}", self.settings));
        for (name, value) in self.variables {
            fixture.set_variable(name, value);
        }

        let prefix = format!("{} {}", program.display(), self.arguments);
        let mut trial = fixture.command(&fixture.words(&format!("{prefix} echo ran")));
        trial.stdout(Stdio::piped());
        let output = trial.output().map_err(|error| format!("it does not start: {error}"))?;
        if !output.status.success() || output.stdout != b"ran\n" {
            let errors = String::from_utf8_lossy(&output.stderr);
            return Err(format!("it does not run a command here: {}", errors.trim()));
        }
        Ok(prefix)
    }
}
