use std::num::NonZeroU32;
use std::str::FromStr;

use rankscope_text::parse_bytes;
use serde::Serialize;

/// Where to predict. It parses from `BYTES[,RANKS]`, and the size may have a unit: `64KiB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct At {
    pub bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<u32>,
}

impl FromStr for At {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const WRONG: &str = "expected a whole number of bytes, and after a comma perhaps a number of ranks\n\
             fix: write it as 4096, 64KiB, 1MB or 4096,16, without thousands separators";
        let (size, ranks) = match text.split_once(',').map(|(size, ranks)| (size, ranks.trim())) {
            // `1,024` does not mean one byte on 24 ranks.
            Some((_, ranks)) if ranks.starts_with('0') => return Err(WRONG),
            Some((size, ranks)) => (size, Some(ranks.parse::<NonZeroU32>().or(Err(WRONG))?.get())),
            None => (text, None),
        };
        Ok(Self { bytes: parse_bytes(size).or(Err(WRONG))?, ranks })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_units_and_ranks() {
        assert_eq!("0".parse(), Ok(At { bytes: 0, ranks: None }));
        assert_eq!("64 kib".parse(), Ok(At { bytes: 65_536, ranks: None }));
        assert_eq!("2MB, 16".parse(), Ok(At { bytes: 2_000_000, ranks: Some(16) }));
    }

    #[test]
    fn nothing_is_guessed() {
        for text in ["", "-1", "1.5", "4X", "1,024", "8,0", "8,", "8,2,2", "99999999999GiB", "µ"] {
            assert!(text.parse::<At>().is_err(), "{text}");
        }
    }
}
