pub const BUCKETS: [u32; 8] = [2, 4, 8, 16, 32, 64, 128, 256];

pub fn random_keys(length: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..length).map(|_| random.u32(..)).collect()
}

/// The cases take turns. Returns each one's median.
pub fn medians<const N: usize>(turns: usize, mut turn: impl FnMut() -> [f64; N]) -> [f64; N] {
    let all = Vec::from_iter((0..turns).map(|_| turn()));
    std::array::from_fn(|case| {
        let mut own = Vec::from_iter(all.iter().map(|turn| turn[case]));
        own.sort_by(f64::total_cmp);
        own[turns / 2]
    })
}
