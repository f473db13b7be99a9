//! Sizes as people type them.

/// Reads `4096`, `64K`, `1.5 GiB` or `10MB`. As for `dd`, only `kB`, `MB`, `GB` and `TB` are decimal.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let text = text.trim().to_ascii_lowercase();
    let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    let number = &text[..text.len() - unit.len()];
    let scale = || match unit.trim_start().as_bytes() {
        [] | [b'b'] => Some(1),
        [prefix, rest @ ..] => {
            let power = b"kmgt".iter().position(|letter| letter == prefix)? as u32 + 1;
            match rest {
                b"" | b"ib" => Some(1024u128.pow(power)),
                b"b" => Some(1000u128.pow(power)),
                _ => None,
            }
        }
    };
    // In integers, because the traced program may have floating-point traps on.
    let bytes = || {
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let (scale, divisor) = (scale()?, 10u128.checked_pow(fraction.len() as u32)?);
        // `1.024` alone is more likely 1024 with a thousands separator than a fraction of a byte.
        (scale > 1 || fraction.is_empty()).then_some(())?;
        u64::try_from(digits.checked_mul(scale)? / divisor).ok()
    };
    bytes().ok_or_else(|| "not a size; write it as 4096, 64K, 10M or 1.5G".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_type_them() {
        let sizes =
            ["8", "64k", "1.5 GiB", "10MB", " 2M ", "7B"].map(|text| parse_bytes(text).unwrap());
        assert_eq!(sizes, [8, 65_536, 3 << 29, 10_000_000, 2 << 20, 7]);
        for bad in ["", "M", "-1", "1,5G", "1.024", "3 furlongs", "99999999999T", "1.2.3K"] {
            assert!(parse_bytes(bad).is_err(), "{bad}");
        }
    }
}
