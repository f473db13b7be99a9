//! The one rule by which a user's file becomes text: UTF-8, or UTF-16 if it begins with that mark.
//! The mark is dropped, and bytes that are not valid become U+FFFD.

use std::io::Read;

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

pub fn decode(bytes: &[u8]) -> String {
    UTF_8.decode(bytes).0.into_owned()
}

/// The same for a file too large to hold. What it yields is valid UTF-8.
pub fn decoding(file: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().encoding(Some(UTF_8)).bom_override(true).build(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_choose_the_encoding_and_bad_bytes_are_replaced() {
        for (bytes, text) in [
            (&b"\xc2\xb5s"[..], "µs"),
            (b"\xef\xbb\xbf\xc2\xb5s", "µs"),
            (b"\xff\xfe\xb5\0s\0", "µs"),
            (b"\xfe\xff\0\xb5\0s", "µs"),
            (b"\xb5s", "\u{fffd}s"),
        ] {
            assert_eq!(decode(bytes), text);
            assert_eq!(std::io::read_to_string(decoding(bytes)).unwrap(), text);
        }
    }
}
