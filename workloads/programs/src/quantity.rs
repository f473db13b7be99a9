//! Sizes and counts on the command line.

use rankscope_text::parse_bytes;

/// Up to here, a floating-point number holds every whole one.
const LARGEST_COUNT: f64 = 9e15;

/// A size that one MPI message of bytes can have.
pub fn message_bytes(text: &str) -> Result<usize, String> {
    let bytes = i32::try_from(parse_bytes(text)?);
    bytes.map(|bytes| bytes as usize).map_err(|_| "a message must be under 2 GiB".to_owned())
}

/// Reads `16000000`, `16_000_000`, `16M` or `1.6e7`. The letters are decimal.
pub fn count(text: &str) -> Result<u64, String> {
    let digits = text.trim().replace('_', "").to_lowercase();
    let scaled = [('k', "e3"), ('m', "e6"), ('g', "e9")]
        .iter()
        .find_map(|(letter, power)| Some(digits.strip_suffix(*letter)?.to_owned() + power));
    // `1.000` may be one or a thousand.
    Some(scaled.unwrap_or(digits))
        .filter(|number| number.contains('e') || !number.contains('.'))
        .and_then(|number| number.parse::<f64>().ok())
        .filter(|number| number.fract() == 0.0 && (0.0..LARGEST_COUNT).contains(number))
        .map(|number| number as u64)
        .ok_or_else(|| "not a count; write it as 2500, 2.5k, 16M or 1e6".to_owned())
}

pub fn positive_count(text: &str) -> Result<u64, String> {
    Some(count(text)?).filter(|&count| count > 0).ok_or_else(|| "must be at least 1".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_decimal_and_whole() {
        let good = ["0", "16M", "2.5k", "1e6", "1_000"].map(|text| count(text).unwrap());
        assert_eq!(good, [0, 16_000_000, 2500, 1_000_000, 1000]);
        for text in ["", "-1", "1.5", "1.000", "1,000", "nan", "inf", "1e30", "k", "16MiB"] {
            assert!(count(text).is_err(), "{text}");
        }
    }
}
