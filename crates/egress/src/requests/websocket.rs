//! Scrubbing what a server sends on a WebSocket (RFC 6455, section 5.2).
//!
//! The frames are read, since a value can be split between two, and since nothing may wait once a
//! message is whole. No extension has been agreed on, so none is compressed.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::secrets::scrub::{Forms, Scrubber};

pub(crate) const FINAL: u8 = 0x80;
const RESERVED_BITS: u8 = 0x70;
const OPCODE: u8 = 0x0f;
/// Each opcode with this bit is a control frame's. One of those can come in the middle of a message.
pub(crate) const CONTROL: u8 = 0x08;
const CONTINUATION: u8 = 0;
const LONGEST_SHORT_PAYLOAD: u8 = 125;
const LENGTH_IN_16_BITS: u8 = 126;
const LENGTH_IN_64_BITS: u8 = 127;
/// A longer frame is passed on as several, which the protocol allows.
const LARGEST_PIECE: u64 = 256 * 1024;

/// Copies frames from `server` to `client` until the server closes.
pub(crate) async fn copy_scrubbed(
    mut server: impl AsyncRead + Unpin,
    mut client: impl AsyncWrite + Unpin,
    forms: impl Fn() -> Arc<Forms>,
) -> io::Result<()> {
    let mut scrubber = Scrubber::default();
    while let Some((first_byte, mut left)) = read_header(&mut server).await? {
        let mut opcode = first_byte & OPCODE;
        loop {
            let mut piece = vec![0; left.min(LARGEST_PIECE) as usize];
            server.read_exact(&mut piece).await?;
            left -= piece.len() as u64;

            let is_final = first_byte & FINAL != 0 && left == 0;
            let payload = if opcode & CONTROL == 0 {
                scrubber.feed(&forms(), piece.into(), is_final)
            } else {
                let mut scrubbed = forms().scrub(&piece);
                scrubbed.truncate(LONGEST_SHORT_PAYLOAD.into());
                scrubbed
            };
            client.write_all(&frame(opcode, is_final, &payload)).await?;
            client.flush().await?;

            opcode = CONTINUATION;
            if left == 0 {
                break;
            }
        }
    }
    client.shutdown().await
}

/// Reads a frame's first byte and the length of its payload. Returns `None` if the server has closed.
pub(crate) async fn read_header(
    server: &mut (impl AsyncRead + Unpin),
) -> io::Result<Option<(u8, u64)>> {
    let first_byte = match server.read_u8().await {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
        read => read?,
    };
    let length = match server.read_u8().await? {
        length @ ..=LONGEST_SHORT_PAYLOAD => length.into(),
        LENGTH_IN_16_BITS => server.read_u16().await?.into(),
        LENGTH_IN_64_BITS => server.read_u64().await?,
        _ => return Err(io::Error::other("the server masked a frame")),
    };
    let is_long_control = first_byte & CONTROL != 0 && length > LONGEST_SHORT_PAYLOAD.into();
    if first_byte & RESERVED_BITS != 0 || is_long_control {
        return Err(io::Error::other("the server sent a frame that cannot be searched"));
    }
    Ok(Some((first_byte, length)))
}

fn frame(opcode: u8, is_final: bool, payload: &[u8]) -> Vec<u8> {
    let mut frame = vec![if is_final { opcode | FINAL } else { opcode }];
    if let Ok(length @ ..=LONGEST_SHORT_PAYLOAD) = u8::try_from(payload.len()) {
        frame.push(length);
    } else if let Ok(length) = u16::try_from(payload.len()) {
        frame.push(LENGTH_IN_16_BITS);
        frame.extend(length.to_be_bytes());
    } else {
        frame.push(LENGTH_IN_64_BITS);
        frame.extend((payload.len() as u64).to_be_bytes());
    }
    frame.extend(payload);
    frame
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::{STAND_IN, VALUE, scrub_frames};

    const TEXT: u8 = 1;
    const PING: u8 = 9;

    #[test]
    fn a_value_is_found_across_frames_and_in_a_ping_between_them() {
        let frames = |text: &str, cut: usize| {
            let (start, end) = text.as_bytes().split_at(cut);
            [
                frame(TEXT, false, start),
                frame(PING, true, text.as_bytes()),
                frame(CONTINUATION, true, end),
            ]
            .concat()
        };
        assert_eq!(scrub_frames(&frames(VALUE, 10)).unwrap(), frames(STAND_IN, "ghp_".len()));
    }

    #[test]
    fn a_whole_message_does_not_wait_and_a_long_one_is_split() {
        let whole = frame(TEXT, true, &VALUE.as_bytes()[..10]);
        assert_eq!(scrub_frames(&whole).unwrap(), whole);

        let piece = vec![0; LARGEST_PIECE as usize];
        let split = [frame(TEXT, false, &piece), frame(CONTINUATION, true, &piece[..200])].concat();
        let long = frame(TEXT, true, &vec![0; piece.len() + 200]);
        assert!(scrub_frames(&long).unwrap() == split);
    }

    #[test]
    fn a_frame_that_cannot_be_searched_ends_the_connection() {
        let compressed = frame(TEXT | 0x40, true, b"x");
        for frames in [&compressed[..], b"\x81\x81maskx", &frame(PING, true, &[0; 126])] {
            assert!(scrub_frames(frames).is_err());
        }
    }
}
