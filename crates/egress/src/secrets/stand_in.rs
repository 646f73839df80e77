//! Making a stand-in: made-up text with the length, the start and the kind of characters of a value.

use hardpan_envelope::known_prefix;
use ring::digest::{SHA256, digest};

/// The alphabets that keys are made of, the narrowest first.
const ALPHABETS: [&[u8]; 4] = [
    b"0123456789",
    b"0123456789abcdef",
    b"0123456789ABCDEF",
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
];
/// These give a value its structure, as in a JWT, `user:password` or base64, and so stay in place.
const SEPARATORS: &[u8] = b".:/+= ";
/// From this length on, a value can spare three characters.
const LONG_VALUE: usize = 24;

/// How many bytes at the start of `value` a run may know: a known prefix, or else two or three.
///
/// `scrub` needs some, to tell where a value may begin without revealing anything by that.
pub(super) fn public_length(value: &str) -> usize {
    match known_prefix(value) {
        Some(prefix) if 2 * prefix.len() <= value.len() => prefix.len(),
        _ if value.len() >= LONG_VALUE => 3,
        _ => 2,
    }
}

/// The stand-in for `value`, which is ASCII. Returns `None` if the value has nothing in it to hide.
///
/// What is made up depends only on `name`. So it is the same in each run: an agent that has its user
/// approve a key asks once, and a staged file that has the stand-in goes on working.
///
/// The last character stays too. In base64 it shares a digit with whatever follows, so an echo in that
/// form could not be turned into the stand-in otherwise.
pub(super) fn make(name: &str, value: &str) -> Option<String> {
    let hidden = public_length(value)..value.len() - 1;
    let real = &value.as_bytes()[hidden.clone()];
    let is_made_of = |alphabet: &&[u8]| {
        real.iter().all(|byte| !byte.is_ascii_alphanumeric() || alphabet.contains(byte))
    };
    let alphabet =
        ALPHABETS.into_iter().find(is_made_of).expect("the last has every letter and digit");
    // In a UUID the dashes are structure. In other keys they are digits.
    let is_hexadecimal = alphabet.len() <= 16;
    let stays = |byte: u8| SEPARATORS.contains(&byte) || (is_hexadecimal && byte == b'-');
    if real.iter().copied().all(stays) {
        return None;
    }

    let mut stand_in = value.as_bytes().to_vec();
    let blocks = (0u32..).map(|number| digest(&SHA256, format!("{name} {number}").as_bytes()));
    let mut noise = blocks.flat_map(|block| block.as_ref().to_vec());
    while stand_in == value.as_bytes() {
        for (byte, noise) in stand_in[hidden.clone()].iter_mut().zip(&mut noise) {
            if !stays(*byte) {
                *byte = alphabet[usize::from(noise) % alphabet.len()];
            }
        }
    }
    Some(String::from_utf8(stand_in).expect("it is ASCII"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The characters that are the same in each of many stand-ins, with `?` for the others.
    fn what_stays(value: &str) -> String {
        let stand_ins: Vec<_> =
            (0..20).map(|number| make(&format!("A{number}"), value).unwrap()).collect();
        let stays =
            |index: usize| stand_ins.iter().all(|each| each[index..=index] == value[index..=index]);
        value.char_indices().map(|(index, each)| if stays(index) { each } else { '?' }).collect()
    }

    #[test]
    fn a_stand_in_has_the_shape_of_its_value_and_little_else() {
        for (value, expected) in [
            ("sk-ant-api03-dummy_dummy-dummy", "sk-ant-api03-????????????????y"),
            ("dummy-key!", "du???????!"),
            ("eyJdummy.dummydummy.dummy", "eyJ?????.??????????.????y"),
            ("00000000-1111-2222-3333-abc", "000?????-????-????-????-??c"),
        ] {
            assert_eq!(what_stays(value), expected);
        }
        assert!(
            make("A", "0123456789abcdef").unwrap().bytes().all(|byte| byte.is_ascii_hexdigit())
        );
        assert_eq!(make("A", "........"), None);
    }

    #[test]
    fn a_stand_in_does_not_depend_on_what_it_hides_and_is_never_that() {
        let stand_in = make("A", "ghp_first_dummy").unwrap();
        assert_eq!(make("A", "ghp_other_dummy").unwrap(), stand_in);
        assert_ne!(make("A", &stand_in).unwrap(), stand_in);
    }
}
