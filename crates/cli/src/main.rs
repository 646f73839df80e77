//! The `hardpan` command: it parses the arguments, calls the library, and prints what that returns.

mod commands;
mod help;
mod render;

use std::env;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use hardpan::envelope::Flags;
use hardpan::run::Prefork;

use crate::commands::Command;

/// Run a command in a sandbox, and review its changes before they reach your files.
#[derive(Parser)]
#[command(name = "hardpan", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    hardpan::init();

    // An agent runs this before each of its tools, and building the parser takes longer than the check.
    if env::args_os().skip(1).eq(["hook"]) {
        return commands::hook::check(&Flags::default()).into();
    }

    // A harness sends every command this way, and after `--` there is nothing to parse.
    if env::args_os().skip(1).take(2).eq(["exec", "--"]) {
        let arguments = commands::exec::Arguments::without_flags(env::args_os().skip(3).collect());
        return execute(Command::Exec(arguments), true).into();
    }

    // The kernel can set up a run's namespaces while the arguments are parsed. Another floor needs none.
    let name = env::args_os().nth(1).unwrap_or_default();
    let needs_namespaces = name == "run" && env::args_os().all(|word| word != "--floor");
    let _prefork = if needs_namespaces { Some(Prefork::start()) } else { None };

    let has_runs_codes = name == "run" || name == "start" || name == "exec";
    let exit_code = match Arguments::try_parse() {
        Ok(arguments) => execute(arguments.command, has_runs_codes),
        Err(usage) => print_usage(&help::explain(Arguments::command(), usage), has_runs_codes),
    };
    ExitCode::from(exit_code)
}

/// Carries out the command, prints its error if it has one, and returns the exit code.
fn execute(command: Command, has_runs_codes: bool) -> u8 {
    let error = match command.execute() {
        Ok(exit_code) => return exit_code,
        Err(error) => error,
    };
    render::error(&error);
    if has_runs_codes {
        commands::run::exit_code_for(&error)
    } else {
        commands::exit_code_for(&error)
    }
}

/// Prints the help, the version or what is wrong with the arguments, and returns the exit code.
fn print_usage(usage: &clap::Error, has_runs_codes: bool) -> u8 {
    // If the stream is closed, there is nowhere left to say so.
    let _ = usage.print();

    if !usage.use_stderr() {
        0
    } else if has_runs_codes {
        commands::run::REFUSED
    } else {
        commands::REFUSED
    }
}
