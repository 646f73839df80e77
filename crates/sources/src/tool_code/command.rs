//! Going from a command's words to the code that it starts.

use std::path::{Path, PathBuf};

use super::paths::{is_executable, paths_of, with_folder};
use super::table::{Launcher, Operand, Role, TABLE};
use super::{Code, Search};

/// A launcher's arguments, sorted.
struct Invocation<'a> {
    launcher: &'static Launcher,
    /// What the first operand is, given the options.
    operand: Operand,
    /// The options that matter, each with its value.
    options: Vec<(Role, &'a str)>,
    operands: Vec<String>,
}

impl<'a> Invocation<'a> {
    fn parse(launcher: &'static Launcher, arguments: &'a [String]) -> Self {
        let mut parsed =
            Self { launcher, operand: launcher.operand, options: Vec::new(), operands: Vec::new() };
        let has_late_options = matches!(launcher.operand, Operand::Target | Operand::Data);

        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            match launcher.option(word) {
                Some((Role::OperandIsCode, _)) => parsed.operand = Operand::Code,
                Some((role, joined)) => {
                    let Some(value) = joined.or_else(|| words.next().map(String::as_str)) else {
                        break;
                    };
                    parsed.options.push((role, value));
                    if role == Role::Module {
                        break;
                    }
                }
                None if is_option(word) || launcher.subcommands.contains(word) => {}
                None => {
                    parsed.operands.push(word.clone());
                    if !has_late_options {
                        break;
                    }
                }
            }
        }
        parsed.operands.extend(words.cloned());
        parsed
    }

    /// Whether an option gives the code, so that the first operand does not.
    fn has_code_in_option(&self) -> bool {
        self.options.iter().any(|(role, _)| {
            matches!(role, Role::Code | Role::Script | Role::Module | Role::PackageScript)
        })
    }

    /// The folders that the program may work in, if it is started in one of `folders`.
    fn working_folders(&self, folders: &[PathBuf]) -> Vec<PathBuf> {
        let mut folders = folders.to_vec();
        for &(role, value) in &self.options {
            if role == Role::Folder {
                folders = with_folder(&folders, value);
            }
            if role == Role::Manifest
                && let Some((folder, _name)) = value.rsplit_once('/')
            {
                folders = with_folder(&folders, folder);
            }
        }
        folders
    }
}

impl Search<'_> {
    /// Finds the code of a tool's `command`, as the envelope has it.
    pub(super) fn tool_command(&mut self, words: &[String], folders: &[PathBuf]) {
        // Unlike in shell code, there is no doubt that the first word is run.
        if let Some(program) = words.first()
            && program.contains('/')
        {
            self.hold_run(program, None, folders);
        }
        self.command(words, folders);
    }

    /// Finds the code that one simple command starts.
    pub(super) fn command(&mut self, words: &[String], folders: &[PathBuf]) {
        if !self.take_step() {
            return;
        }
        let Some((first, arguments)) = words.split_first() else { return };

        self.depth += 1;
        if let Some((name, value)) = assignment(first) {
            self.variable(name, value, folders);
            self.command(arguments, folders);
        } else {
            self.program(first, arguments, folders);
        }
        self.depth -= 1;
    }

    fn program(&mut self, program: &str, arguments: &[String], folders: &[PathBuf]) {
        // A name without a slash is looked for on PATH, whose folders are sources already.
        let is_path = program.contains('/');
        if is_path {
            self.hold_program(program, folders);
        }

        let is_own = is_path && !Path::new(program).is_absolute();
        match TABLE.launcher(program) {
            // `./test` is the project's own program, whatever its name.
            Some(launcher) if !is_own || launcher.operand != Operand::Data => {
                self.launch(&Invocation::parse(launcher, arguments), folders);
            }
            _ if is_own => self.hold_evident_scripts(arguments, folders),
            _ => self.unknown_program(arguments, folders),
        }
    }

    /// A program that the table lacks may be an interpreter, or may start one.
    fn unknown_program(&mut self, arguments: &[String], folders: &[PathBuf]) {
        for (index, word) in arguments.iter().enumerate() {
            if is_interpreter(word) && word != "." {
                // It may as well be a value, as in `--language python`, so no state is taken for its script.
                let mut command = arguments[index..].to_vec();
                command.retain(|word| !self.names_state(word, folders));
                return self.command(&command, folders);
            }
            self.hold_possible_script(word, folders);
        }
    }

    fn launch(&mut self, invocation: &Invocation, folders: &[PathBuf]) {
        let launcher = invocation.launcher;
        let folders = &invocation.working_folders(folders);
        for folder in folders {
            self.hold_globs(folder, &launcher.loads);
        }
        if let Some(manifest) = launcher.manifest {
            self.read_manifest(manifest, &invocation.operands, folders);
        }
        for &(role, value) in &invocation.options {
            self.option(role, value, launcher.language(), folders);
        }

        if invocation.has_code_in_option() {
            if invocation.operand != Operand::Data {
                self.hold_evident_scripts(&invocation.operands, folders);
            }
            return;
        }
        for script in &launcher.runs {
            self.hold_run(script, Some(launcher.language()), folders);
        }
        self.operands(invocation, folders);
    }

    fn option(&mut self, role: Role, value: &str, language: &'static str, folders: &[PathBuf]) {
        match role {
            Role::Code => {
                self.read_code(&Code {
                    text: value,
                    language,
                    file: None,
                    arguments: &[],
                    folders,
                });
            }
            Role::Script => self.hold_run(value, Some(language), folders),
            Role::Module => self.run_python_module(value, folders),
            Role::PackageScript => self.command(&["npm".to_owned(), value.to_owned()], folders),
            Role::Preload => self.load_module(value, language, folders, folders),
            Role::SearchPath => self.search_path(value, language, folders),
            Role::Folder | Role::Manifest | Role::Value | Role::OperandIsCode => {}
        }
    }

    fn operands(&mut self, invocation: &Invocation, folders: &[PathBuf]) {
        let language = invocation.launcher.language();
        let operands = &invocation.operands;
        let Some((first, rest)) = operands.split_first() else { return };

        match invocation.operand {
            Operand::Script => self.script_operand(first, rest, language, folders),
            Operand::Code => {
                self.read_code(&Code {
                    text: first,
                    language,
                    file: None,
                    arguments: rest,
                    folders,
                });
                self.hold_evident_scripts(rest, folders);
            }
            Operand::Class => {
                // A source file is compiled together with the others of its tree.
                let (folder, _name) = first.rsplit_once('/').unwrap_or((".", first));
                self.search_path(folder, language, folders);
            }
            Operand::Command => self.wrapped_command(operands, folders),
            Operand::Target => self.hold_evident_scripts(operands, folders),
            Operand::Data => {}
        }
    }

    fn script_operand(
        &mut self,
        script: &str,
        arguments: &[String],
        language: &'static str,
        folders: &[PathBuf],
    ) {
        // The code is the standard input, which the shell's reader deals with.
        if script == "-" {
            return self.hold_evident_scripts(arguments, folders);
        }
        self.hold_run(script, Some(language), folders);

        if paths_of(script, folders).iter().any(|path| path.exists()) {
            return self.hold_evident_scripts(arguments, folders);
        }
        // It may have been the value of an option that the table lacks.
        for word in arguments {
            self.hold_possible_script(word, folders);
        }
    }

    /// Finds the command among a wrapper's operands, such as those of `timeout 5 ./tool`.
    fn wrapped_command(&mut self, operands: &[String], folders: &[PathBuf]) {
        for (index, word) in operands.iter().enumerate() {
            let is_program = if word.contains('/') {
                paths_of(word, folders).iter().any(|path| is_executable(path))
            } else {
                word != "." && TABLE.launcher(word).is_some()
            };
            if is_program {
                return self.command(&operands[index..], folders);
            }

            if let Some((name, value)) = assignment(word) {
                self.variable(name, value, folders);
            } else if word.contains(' ') {
                // This is how `env -S` and `flock -c` take a command.
                self.read_command_line(word, folders);
            } else {
                self.hold_possible_script(word, folders);
            }
        }
    }

    /// Finds the code that a variable leads programs to.
    pub(super) fn variable(&mut self, name: &str, value: &str, folders: &[PathBuf]) {
        if let Some(language) = TABLE.search_paths.get(name) {
            self.search_path(value, language, folders);
        }
        if let Some(program) = TABLE.option_variables.get(name) {
            self.read_command_line(&format!("{program} {value}"), folders);
        }
    }
}

/// If a command is an interpreter with no code of its own, and so runs its standard input: its language.
pub(super) fn language_of_input(words: &[String]) -> Option<&'static str> {
    let (program, arguments) = words.split_first()?;
    let launcher = TABLE.launcher(program)?;
    let invocation = Invocation::parse(launcher, arguments);
    let has_script =
        invocation.operands.first().is_some_and(|word| word != "-" && word != "/dev/stdin");
    let runs_its_input =
        invocation.operand == Operand::Script && !invocation.has_code_in_option() && !has_script;
    runs_its_input.then(|| launcher.language())
}

fn is_interpreter(word: &str) -> bool {
    TABLE.launcher(word).is_some_and(|launcher| launcher.operand == Operand::Script)
}

/// Whether a word is an option. A shell's can start with `+`, and `-` alone is the standard input.
fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with(['-', '+'])
}

/// The name and the value in `NAME=VALUE`.
fn assignment(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let is_name = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_name.then_some((name, value))
}
