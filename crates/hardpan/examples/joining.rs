//! Runs each argument as a shell script in one sandbox that stays up, and prints what each said.
//!
//! The scripts share `/tmp` and their processes. What they write waits in the stage `example`.
//!
//! ```sh
//! cargo run --example joining -- 'echo hello > /tmp/note' 'cat /tmp/note'
//! ```

use hardpan::run::{Destination, Exec, Run, Streams};
use hardpan::{Error, Workspace};

const STAGE: &str = "example";
const MOST_OUTPUT: usize = 64;

fn main() -> Result<(), Error> {
    hardpan::init();
    let workspace = Workspace::current()?;

    let mut run = Run::without_command();
    run.destination = Destination::Stage(STAGE.to_owned());
    let running = workspace.start(&run)?;

    for script in std::env::args().skip(1) {
        let mut exec = Exec::new(["sh"]);
        exec.stage = STAGE.to_owned();
        exec.streams = Streams::Piped { input: script.into_bytes(), most_output: MOST_OUTPUT };
        let report = workspace.exec(&exec)?;

        // The output is the run's own, so it is escaped for the terminal.
        let more = if report.stdout.is_cut { " and more" } else { "" };
        println!("{}: {}{more}", report.exit_code(), report.stdout.bytes.escape_ascii());
    }

    workspace.stop(STAGE)?;
    println!("{} staged", running.wait()?.staged.len());
    Ok(())
}
