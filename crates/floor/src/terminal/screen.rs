//! Tracks the display modes that a run switches on, so that those it leaves on can be undone.

use anstyle_parse::{AsciiParser, Params, Parser, Perform};

/// Private modes that are off in an ordinary shell: application cursor keys, the alternate screen,
/// the kinds of mouse and focus reports, bracketed paste and synchronised output.
const USUALLY_OFF: [u16; 13] =
    [1, 47, 1047, 1049, 9, 1000, 1002, 1003, 1004, 1006, 1015, 2004, 2026];
/// Private modes that are on in an ordinary shell: line wrapping and the visible cursor.
const USUALLY_ON: [u16; 2] = [7, 25];
/// ECMA-48's CAN, which abandons a control sequence.
const CANCEL: u8 = 0x18;

/// Follows a run's output, to know the state in which it leaves the caller's screen.
#[derive(Default)]
pub(super) struct Screen {
    parser: Parser<AsciiParser>,
    modes: Modes,
}

/// How the screen differs from that of an ordinary shell.
#[derive(Default)]
struct Modes {
    /// The private modes that differ, in the order of their changes.
    changed: Vec<u16>,
    /// Whether a colour or another text style is on.
    is_styled: bool,
    /// How many entries have been pushed on the stack of the kitty keyboard protocol.
    keyboard_pushes: u8,
}

impl Screen {
    /// Takes note of a piece of output. A control sequence may be split between pieces.
    pub(super) fn observe(&mut self, output: &[u8]) {
        for &byte in output {
            // No control sequence has other bytes. A UTF-8 decoder would take an escape character
            // after half a character for the rest of that, and so miss a sequence.
            let byte = if byte.is_ascii() { byte } else { CANCEL };
            self.parser.advance(&mut self.modes, byte);
        }
    }

    /// Whether a program has changed the screen's modes, as one that draws all of it does.
    pub(super) fn is_taken_over(&self) -> bool {
        !self.modes.changed.is_empty()
    }

    /// The output that undoes what is still changed. It is empty after a program that tidied up.
    pub(super) fn reset(&self) -> Vec<u8> {
        let Modes { changed, is_styled, keyboard_pushes } = &self.modes;
        let mut reset = String::new();
        if *keyboard_pushes > 0 {
            reset += &format!("\x1b[<{keyboard_pushes}u");
        }
        for mode in changed.iter().rev() {
            let final_byte = if USUALLY_ON.contains(mode) { 'h' } else { 'l' };
            reset += &format!("\x1b[?{mode}{final_byte}");
        }
        if *is_styled {
            reset += "\x1b[m";
        }
        reset.into_bytes()
    }
}

impl Perform for Modes {
    fn csi_dispatch(&mut self, params: &Params, marker: &[u8], _is_cut: bool, final_byte: u8) {
        match (marker, final_byte) {
            // `h` sets private modes, and `l` resets them.
            (b"?", b'h') => self.change(params, &USUALLY_OFF),
            (b"?", b'l') => self.change(params, &USUALLY_ON),
            (b">", b'u') => self.keyboard_pushes = self.keyboard_pushes.saturating_add(1),
            (b"<", b'u') => self.keyboard_pushes = self.keyboard_pushes.saturating_sub(1),
            // `m` selects styles. With no parameter, or with 0, it switches them all off.
            (b"", b'm') => self.is_styled = params.iter().flatten().any(|&style| style != 0),
            _ => {}
        }
    }
}

impl Modes {
    /// Notes a change to the private `modes`. It leaves those in `now_unusual` needing a reset.
    fn change(&mut self, modes: &Params, now_unusual: &[u16]) {
        for &mode in modes.iter().flatten() {
            self.changed.retain(|&other| other != mode);
            if now_unusual.contains(&mode) {
                self.changed.push(mode);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reset_after(output: &str) -> String {
        let mut screen = Screen::default();
        for piece in output.as_bytes().chunks(3) {
            screen.observe(piece);
        }
        String::from_utf8(screen.reset()).unwrap()
    }

    #[test]
    fn modes_left_on_are_undone_in_reverse() {
        let reset = reset_after("\x1b[?1049;1000htext\x1b[?25l\x1b[8m");
        assert_eq!(reset, "\x1b[?25h\x1b[?1000l\x1b[?1049l\x1b[m");
    }

    #[test]
    fn half_a_character_does_not_hide_the_sequence_after_it() {
        let mut screen = Screen::default();
        screen.observe(b"\xe5\x1b[8m");
        assert_eq!(screen.reset(), b"\x1b[m");
    }

    #[test]
    fn a_program_that_tidies_up_needs_no_reset() {
        assert_eq!(reset_after("\x1b[?1049h\x1b[>1u\x1b[1;31m[?25l\x1b[00m\x1b[<u\x1b[?1049l"), "");
    }
}
