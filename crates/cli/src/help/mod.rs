//! The help: commands grouped by job, a description and examples for each, and tips after a mistake.
//!
//! Arguments are parsed without any of this, so a command that is carried out does not pay for it. A
//! command's summary and its flags' texts are the doc comments in `commands`. The rest is in [`pages`].

mod pages;
mod tips;

use std::env;

use clap::Command;
use clap::builder::Styles;

use self::pages::{GROUPS, Page, SUBCOMMANDS, TOP, TOP_ENDING};

/// Parses the arguments again, which the `bare` parser has not accepted, and returns the help or the
/// mistake in full.
pub(crate) fn explain(bare: Command, error: clap::Error) -> clap::Error {
    let words: Vec<_> = env::args_os().collect();
    match with_help(bare).try_get_matches_from(&words) {
        Err(full) => tips::with_tip(full, &words),
        // The two parsers accept the same, so the first error came from converting a value.
        Ok(_) => error,
    }
}

/// Adds every page to the `bare` parser.
pub(crate) fn with_help(mut bare: Command) -> Command {
    // A deferred command has no subcommands before this.
    bare.build();

    let styles = bare.get_styles().clone();
    let header = styles.get_header();
    let groups = grouped_commands(&bare);
    let body = format!("{groups}{header}Options:{header:#}\n{{options}}");
    let ending = format!("{}\n\n{TOP_ENDING}", examples(&TOP, &styles));
    let top = with_page(bare, &TOP, &body).after_help(ending);
    top.mut_subcommands(|command| with_pages(command, ""))
}

/// Adds their pages to a command and to those below it. `above` has the names above it, each with a space.
fn with_pages(command: Command, above: &str) -> Command {
    let name = format!("{above}{}", command.get_name());
    // clap's own `help` has no page.
    let Some(page) = page_of(&name) else { return command };
    let above = format!("{name} ");
    with_page(command, page, "{all-args}").mut_subcommands(|below| with_pages(below, &above))
}

fn page_of(name: &str) -> Option<&'static Page> {
    let grouped = GROUPS.iter().flat_map(|group| group.pages);
    grouped.chain(SUBCOMMANDS).find(|page| page.name == name)
}

/// Adds a page to one command. `body` is the template for what comes between its usage and its examples.
fn with_page(command: Command, page: &Page, body: &str) -> Command {
    let text = format!("{}\n\n{}", summary(&command), page.description);
    // The description is in the template, because clap would leave it out of `-h`. A man page has no template.
    let template = format!("{text}\n\n{{usage-heading}} {{usage}}\n\n{body}{{after-help}}");
    let examples = examples(page, command.get_styles());
    command.help_template(template).long_about(text).after_help(examples)
}

fn summary(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

/// Lists the commands under their groups' titles. clap has only one heading for them all.
fn grouped_commands(top: &Command) -> String {
    let header = top.get_styles().get_header();
    let literal = top.get_styles().get_literal();
    let lengths = top.get_subcommands().map(|command| command.get_name().len());
    let width = lengths.max().unwrap_or(0);

    let mut text = String::new();
    for group in GROUPS {
        text += &format!("{header}{}:{header:#}\n", group.title);
        for Page { name, .. } in group.pages {
            let command = top.find_subcommand(name).expect("a test checks each page's name");
            text += &format!("  {literal}{name:width$}{literal:#}  {}\n", summary(command));
        }
        text += "\n";
    }
    text
}

fn examples(page: &Page, styles: &Styles) -> String {
    let header = styles.get_header();
    let literal = styles.get_literal();
    let mut text = format!("{header}Examples:{header:#}");
    for (purpose, command) in page.examples {
        text += &format!("\n  # {purpose}\n  {literal}{command}{literal:#}");
    }
    text
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    /// Splits an example as a shell would, up to any redirection. Examples use only single quotes.
    fn words(example: &str) -> Vec<&str> {
        let mut words = Vec::new();
        for (index, piece) in example.split('\'').enumerate() {
            let is_quoted = index % 2 == 1;
            if is_quoted {
                words.push(piece);
            } else {
                words.extend(piece.split_whitespace());
            }
        }
        words.into_iter().take_while(|word| *word != ">").collect()
    }

    fn own_subcommands(command: &Command) -> impl Iterator<Item = &Command> {
        command.get_subcommands().filter(|below| below.get_name() != "help")
    }

    /// Checks the examples in the help of `command`, which is typed as `name`, and of those below it.
    fn check_examples(top: &Command, command: &Command, name: &str) {
        let help = command.clone().render_help().to_string();
        let (_, examples) = help.split_once("\nExamples:\n").expect(name);
        let lines = examples.lines().take_while(|line| !line.is_empty()).map(str::trim);
        let typed: Vec<_> = lines.filter(|line| !line.starts_with('#')).collect();

        assert!(typed.iter().any(|example| example.starts_with(name)), "{name} has no example");
        for example in typed {
            if let Err(error) = top.clone().try_get_matches_from(words(example)) {
                panic!("{example}\n{error}");
            }
        }
        for below in own_subcommands(command) {
            check_examples(top, below, &format!("{name} {}", below.get_name()));
        }
    }

    #[test]
    fn every_command_is_in_one_group_and_has_examples_that_parse() {
        let top = with_help(crate::Arguments::command());

        let pages = GROUPS.iter().flat_map(|group| group.pages);
        let mut grouped: Vec<_> = pages.map(|page| page.name).collect();
        let mut commands: Vec<_> = own_subcommands(&top).map(Command::get_name).collect();
        grouped.sort_unstable();
        commands.sort_unstable();
        assert_eq!(grouped, commands);

        check_examples(&top, &top, "hardpan");
    }
}
