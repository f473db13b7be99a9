//! Which track's turn it is: a tournament, whose matches take no branch.

use std::hint::select_unpredictable;

/// The turn of a track that has finished.
pub const NEVER: i64 = i64::MAX;

pub struct Queue {
    /// The tracks are the leaves, and each node above holds the earlier of its two children.
    nodes: Vec<(i64, usize)>,
}

impl Queue {
    /// At first, it is every track's turn.
    pub fn new(tracks: usize) -> Self {
        let mut queue = Self { nodes: vec![(NEVER, 0); 2 * tracks.next_power_of_two()] };
        (0..tracks).for_each(|track| queue.set(track, i64::MIN));
        queue
    }

    pub fn first(&self) -> Option<usize> {
        Some(self.nodes[1]).filter(|first| first.0 != NEVER).map(|first| first.1)
    }

    #[inline]
    pub fn set(&mut self, track: usize, turn: i64) {
        let (mut at, mut winner) = (self.nodes.len() / 2 + track, (turn, track));
        while at > 1 {
            self.nodes[at] = winner;
            let other = self.nodes[at ^ 1];
            winner = select_unpredictable(other.0 <= winner.0, other, winner);
            at /= 2;
        }
        self.nodes[1] = winner;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tracks_come_in_the_order_of_their_turns() {
        let mut queue = Queue::new(5);
        (0..).zip([30, 10, 50, -20, 40]).for_each(|(track, turn)| queue.set(track, turn));
        let order = std::iter::from_fn(|| queue.first().inspect(|&track| queue.set(track, NEVER)));
        assert!(order.eq([3, 1, 0, 4, 2]) && Queue::new(0).first().is_none());
    }
}
