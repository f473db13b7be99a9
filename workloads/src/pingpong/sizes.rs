/// `min`, `max`, and between them each power of two and one and a half times it, as in NetPIPE.
pub fn half_octaves(min: usize, max: usize) -> Vec<usize> {
    let steps = (0..31).flat_map(|octave| [1 << octave, (3 << octave) / 2]);
    let mut sizes = vec![min];
    sizes.extend(steps.filter(|size| (min..max).contains(size)));
    sizes.push(max);
    sizes.dedup();
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_are_measured_once() {
        assert_eq!(half_octaves(0, 16), [0, 1, 2, 3, 4, 6, 8, 12, 16]);
        assert_eq!(half_octaves(100, 300), [100, 128, 192, 256, 300]);
        assert_eq!(half_octaves(8, 8), [8]);
    }
}
