//! The middle of some times.

/// Of an even number, the lower of the two.
pub fn median(mut values: Vec<i64>) -> Option<i64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(middle).1)
}

/// The same for `count` values, at least one, that are too many to copy. It finds 16 bits in each pass.
pub fn median_of(count: usize, value: impl Fn(usize) -> i64) -> i64 {
    const SIGN: u64 = 1 << 63;
    let (mut known, mut below) = (0, (count - 1) / 2);
    for shift in [48, 32, 16, 0] {
        let mut counts = vec![0; 1 << 16];
        let tops = (0..count).map(|index| (value(index).cast_unsigned() ^ SIGN) >> shift);
        tops.filter(|top| top >> 16 == known).for_each(|top| counts[top as u16 as usize] += 1);
        let mut digit = 0;
        while below >= counts[digit] {
            (below, digit) = (below - counts[digit], digit + 1);
        }
        known = known << 16 | digit as u64;
    }
    (known ^ SIGN).cast_signed()
}

#[test]
fn both_medians_agree() {
    for count in 1..40 {
        let value =
            |index: usize| (index as i64 + 1).wrapping_mul(0x1e37_79b9_7f4a_7c15) >> (count + 20);
        assert_eq!(Some(median_of(count, value)), median((0..count).map(value).collect()));
    }
}
