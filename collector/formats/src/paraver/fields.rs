//! Splits a record into its numbers.

use rankscope_text::decode;

const POWERS: [u64; 8] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000];

/// How many of the eight bytes at `at` are leading digits, and their value.
#[inline(always)]
fn digits(text: &[u8], at: usize) -> Option<(usize, u64)> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let bytes =
        u64::from_le_bytes(text.get(at..at + 8)?.try_into().ok()?) ^ (EACH * u64::from(b'0'));
    // A carry spoils only what follows a byte that is no digit.
    let count = ((bytes | bytes.wrapping_add(EACH * 6)) & (EACH * 0xf0)).trailing_zeros() / 8;
    let ones = bytes.unbounded_shl(64 - 8 * count);
    let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some((count as usize, fours.wrapping_mul(10_000 << 32 | 1) >> 32))
}

/// Reads a state, an event or a message as tracers write it: numbers of under 16 digits, and a
/// line end. Returns its length; anything else is left to [`split`].
#[inline(always)]
pub fn plain_record(text: &[u8], fields: &mut Vec<u64>) -> Option<usize> {
    let [b'1'..=b'3', b':', ..] = text else { return None };
    let mut at = 2;
    fields.clear();
    loop {
        let (mut count, mut number) = digits(text, at)?;
        if count == 8 {
            let (more, rest) = digits(text, at + 8)?;
            (count, number) = (8 + more, number * POWERS.get(more)? + rest);
        }
        fields.push(number);
        at += count + 1;
        match text[at - 1] {
            _ if count == 0 => return None,
            b':' => {}
            b'\n' => return Some(at),
            _ => return text[at - 1..].starts_with(b"\r\n").then_some(at + 1),
        }
    }
}

/// A negative one wraps around.
pub fn number(word: &str) -> Option<u64> {
    word.parse().ok().or_else(|| word.parse().ok().map(i64::cast_unsigned))
}

/// `text` follows the record's kind.
pub fn split(text: &[u8], fields: &mut Vec<u64>) -> Result<(), String> {
    fields.clear();
    for (place, field) in (2..).zip(text.split(|&byte| byte == b':')) {
        let field = field.trim_ascii();
        fields.push(str::from_utf8(field).ok().and_then(number).ok_or_else(|| {
            format!("field {place} is `{:.30}`, which is no whole number of 64 bits", decode(field))
        })?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_agree_on_every_length_and_every_stray_byte() {
        let (mut fast, mut slow) = (Vec::new(), Vec::new());
        for (length, stray) in
            (0..18).flat_map(|length| (0..=255).map(move |stray| (length, stray)))
        {
            let text = [b"2:", &b"90817263549081726"[..length], &[stray], b"7\n        "].concat();
            match plain_record(&text, &mut fast) {
                Some(end) => assert!(
                    split(text[2..end].trim_ascii(), &mut slow).is_ok() && fast == slow,
                    "{text:?}"
                ),
                None => assert!(stray != b':' || !(1..16).contains(&length)),
            }
        }
    }
}
