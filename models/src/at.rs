use std::str::FromStr;

use serde::Serialize;

const UNITS: [(&str, u64); 8] = [
    ("", 1),
    ("B", 1),
    ("kB", 1000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
    ("KiB", 1 << 10),
    ("MiB", 1 << 20),
    ("GiB", 1 << 30),
];

/// Where to predict. It parses from `BYTES[,RANKS]`, and the size may have a unit: `64KiB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct At {
    pub bytes: u64,
    /// No point-to-point model depends on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<u32>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "expected a whole number of bytes, and after a comma perhaps a number of ranks\n\
     fix: write it as 4096, 64KiB, 1MB or 4096,16, without thousands separators"
)]
pub struct AtError;

impl FromStr for At {
    type Err = AtError;

    fn from_str(text: &str) -> Result<Self, AtError> {
        let (size, ranks) = match text.split_once(',') {
            Some((size, ranks)) => (size, Some(parse_ranks(ranks.trim()).ok_or(AtError)?)),
            None => (text, None),
        };
        Ok(Self { bytes: parse_size(size.trim()).ok_or(AtError)?, ranks })
    }
}

fn parse_size(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(|c: char| !c.is_ascii_digit());
    let unit = text[number.len()..].trim();
    let (_, scale) = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    number.parse::<u64>().ok()?.checked_mul(*scale)
}

/// A leading zero is refused: `1,024` does not mean one byte on 24 ranks.
fn parse_ranks(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&ranks| ranks > 0 && !text.starts_with('0'))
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
        for text in ["", "-1", "1.5MB", "4K", "1,024", "8,0", "8,", "8,2,2", "99999999999GiB", "µ"]
        {
            assert_eq!(text.parse::<At>(), Err(AtError), "{text}");
        }
    }
}
