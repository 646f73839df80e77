//! Tracks the display modes that a run switches on, so that those it leaves on can be undone.

/// Private modes that are off in an ordinary shell: application cursor keys, the alternate screen,
/// the kinds of mouse and focus reports, bracketed paste and synchronised output.
const USUALLY_OFF: [u16; 13] =
    [1, 47, 1047, 1049, 9, 1000, 1002, 1003, 1004, 1006, 1015, 2004, 2026];
/// Private modes that are on in an ordinary shell: line wrapping and the visible cursor.
const USUALLY_ON: [u16; 2] = [7, 25];
const LONGEST_SEQUENCE: usize = 64;
const ESCAPE: u8 = 0x1b;

/// The state in which a run's output has left the caller's screen.
#[derive(Default)]
pub(super) struct Screen {
    /// What has followed the escape character of an unfinished sequence.
    sequence: Option<Vec<u8>>,
    /// The private modes that are not as an ordinary shell has them, in the order of their changes.
    changed_modes: Vec<u16>,
    /// Whether a colour or another text style is on.
    is_styled: bool,
    /// How many entries have been pushed on the stack of the kitty keyboard protocol.
    keyboard_pushes: u8,
}

impl Screen {
    /// Takes note of a piece of output. A control sequence may be split between pieces.
    pub(super) fn observe(&mut self, output: &[u8]) {
        for &byte in output {
            if byte == ESCAPE {
                self.sequence = Some(Vec::new());
            } else if let Some(sequence) = self.sequence.take() {
                self.continue_sequence(sequence, byte);
            }
        }
    }

    /// Follows ECMA-48, where a control sequence is `ESC [`, parameter bytes and one final byte.
    fn continue_sequence(&mut self, mut sequence: Vec<u8>, byte: u8) {
        match (sequence.as_slice(), byte) {
            ([b'[', parameters @ ..], b'@'..=b'~') => self.apply(parameters, byte),
            ([], b'[') | ([_, ..], b' '..=b'?') if sequence.len() < LONGEST_SEQUENCE => {
                sequence.push(byte);
                self.sequence = Some(sequence);
            }
            _ => {}
        }
    }

    fn apply(&mut self, parameters: &[u8], final_byte: u8) {
        match (parameters, final_byte) {
            // `h` sets private modes, and `l` resets them.
            ([b'?', modes @ ..], b'h') => self.change_modes(modes, &USUALLY_OFF),
            ([b'?', modes @ ..], b'l') => self.change_modes(modes, &USUALLY_ON),
            ([b'>', ..], b'u') => self.keyboard_pushes = self.keyboard_pushes.saturating_add(1),
            ([b'<', ..], b'u') => self.keyboard_pushes = self.keyboard_pushes.saturating_sub(1),
            // `m` selects styles. With no parameter, or with 0, it switches them all off.
            ([] | [b'0'..=b'9', ..], b'm') => {
                self.is_styled = parameters.iter().any(|&byte| byte != b'0');
            }
            _ => {}
        }
    }

    /// Notes a change to the modes in `list`. It leaves those in `now_unusual` needing a reset.
    fn change_modes(&mut self, list: &[u8], now_unusual: &[u16]) {
        for number in list.split(|&byte| byte == b';') {
            // What is not a number names no mode that is tracked.
            let Ok(mode) = String::from_utf8_lossy(number).parse::<u16>() else { continue };
            self.changed_modes.retain(|&other| other != mode);
            if now_unusual.contains(&mode) {
                self.changed_modes.push(mode);
            }
        }
    }

    /// The output that undoes what is still changed. It is empty after a program that tidied up.
    pub(super) fn reset(&self) -> Vec<u8> {
        let mut reset = String::new();
        if self.keyboard_pushes > 0 {
            reset += &format!("\x1b[<{}u", self.keyboard_pushes);
        }
        for mode in self.changed_modes.iter().rev() {
            let final_byte = if USUALLY_ON.contains(mode) { 'h' } else { 'l' };
            reset += &format!("\x1b[?{mode}{final_byte}");
        }
        if self.is_styled {
            reset += "\x1b[m";
        }
        reset.into_bytes()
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
    fn a_program_that_tidies_up_needs_no_reset() {
        assert_eq!(reset_after("\x1b[?1049h\x1b[>1u\x1b[1;31m[?25l\x1b[00m\x1b[<u\x1b[?1049l"), "");
    }
}
