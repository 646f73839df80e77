//! Writes git's binary patches: the new content, deflated and then in git's own base 85.

use std::io::Write;

use gix_zlib::Compression;
use gix_zlib::stream::deflate;

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A line starts with one of these letters, which says how many bytes it holds: `A` for 1, `z` for 52.
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// Writes the patch that replaces a file's content with `content`.
pub(super) fn literal(content: &[u8]) -> String {
    let mut patch = format!("GIT binary patch\nliteral {}\n", content.len());
    for line in deflated(content).chunks(LENGTHS.len()) {
        patch.push(LENGTHS[line.len() - 1].into());
        for group in line.chunks(4) {
            patch.extend(base85(group).map(char::from));
        }
        patch.push('\n');
    }
    patch.push('\n');
    patch
}

fn deflated(content: &[u8]) -> Vec<u8> {
    let mut deflater = deflate::Write::new(Vec::new(), Compression::BEST_SPEED);
    deflater.write_all(content).expect("writing to memory works");
    deflater.flush().expect("writing to memory works");
    deflater.into_inner()
}

/// Encodes up to four bytes, padded with zeroes, as five digits. The most significant comes first.
fn base85(group: &[u8]) -> [u8; 5] {
    let mut padded = [0; 4];
    padded[..group.len()].copy_from_slice(group);
    let mut number = u32::from_be_bytes(padded);

    let mut digits = [0; 5];
    for digit in digits.iter_mut().rev() {
        *digit = DIGITS[(number % 85) as usize];
        number /= 85;
    }
    digits
}
