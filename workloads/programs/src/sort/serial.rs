//! The sorts of one rank. `step` sees the keys after each pass or phase.

pub fn bubble<K: Ord + Copy>(keys: &mut [K], mut step: impl FnMut(&[K])) {
    for unsorted in (2..=keys.len()).rev() {
        (1..unsorted).for_each(|at| order(&mut keys[at - 1..=at]));
        step(keys);
    }
}

/// Even phases compare the pairs (0, 1), (2, 3), …, and odd phases (1, 2), (3, 4), ….
pub fn odd_even<K: Ord + Copy>(keys: &mut [K], mut step: impl FnMut(&[K])) {
    for phase in 0..keys.len() {
        keys[phase % 2..].chunks_exact_mut(2).for_each(order);
        step(keys);
    }
}

fn order<K: Ord + Copy>(pair: &mut [K]) {
    (pair[0], pair[1]) = (pair[0].min(pair[1]), pair[0].max(pair[1]));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example in Pacheco's "An Introduction to Parallel Programming".
    #[test]
    fn the_phases_are_the_textbooks() {
        let mut phases = Vec::new();
        odd_even(&mut [5, 9, 4, 3], |keys| phases.push(keys.to_vec()));
        assert_eq!(phases, [[5, 9, 3, 4], [5, 3, 9, 4], [3, 5, 4, 9], [3, 4, 5, 9]]);
    }

    #[test]
    fn every_sequence_of_zeros_and_ones_is_sorted() {
        for (length, bits) in (0..9).flat_map(|n| (0..1 << n).map(move |bits| (n, bits))) {
            let mut first: Vec<_> = (0..length).map(|at| bits >> at & 1).collect();
            let mut second = first.clone();
            bubble(&mut first, |_| {});
            odd_even(&mut second, |_| {});
            assert!(first.is_sorted() && first == second, "{bits:b}");
            assert_eq!(first.iter().sum::<u32>(), u32::count_ones(bits));
        }
    }
}
