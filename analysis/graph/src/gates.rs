//! The gates that are open during a sweep, with their posts so far.

use rustc_hash::FxHashMap;

use super::WaitKind;
use super::edge::{Edge, Gate};

const SLOTS_PER_LANE: usize = 16;

#[derive(Clone, Copy)]
pub struct Post {
    pub lane: u32,
    pub position: u32,
    pub time_ns: i64,
    pub clock: i64,
}

const NO_POST: Post = Post { lane: 0, position: 0, time_ns: i64::MIN, clock: i64::MIN };

impl Post {
    fn joined(self, other: Self) -> Self {
        Self {
            clock: self.clock.max(other.clock),
            ..if other.time_ns > self.time_ns { other } else { self }
        }
    }
}

struct Group {
    posts: Vec<Post>,
    latest: Post,
    used: u32,
    /// Only awaits know it.
    uses: u32,
}

/// A message's gate holds its post, or [`NO_POST`] once the await has passed without it.
#[derive(Clone, Copy)]
struct Slot {
    gate: Option<Gate>,
    post: Post,
    /// How many gates of this slot are in the overflow.
    overflown: u32,
}

pub struct Gates {
    /// Each gate lives briefly, which a plain table bears better than a map.
    slots: Vec<Slot>,
    overflow: FxHashMap<Gate, Post>,
    of_groups: FxHashMap<Gate, Group>,
}

impl Gates {
    pub fn new(lanes: usize) -> Self {
        let slots = vec![
            Slot { gate: None, post: NO_POST, overflown: 0 };
            (SLOTS_PER_LANE * lanes.max(16)).next_power_of_two()
        ];
        Self { slots, overflow: FxHashMap::default(), of_groups: FxHashMap::default() }
    }

    #[inline(always)]
    fn find(&self, gate: Gate) -> Option<Post> {
        match &self.slots[gate.hashed() & (self.slots.len() - 1)] {
            slot if slot.gate == Some(gate) => Some(slot.post),
            slot if slot.overflown > 0 => self.overflow.get(&gate).copied(),
            _ => None,
        }
    }

    /// The first of a message's two uses leaves `post`, and the second takes what the first left.
    #[inline(always)]
    fn swap(&mut self, gate: Gate, post: Post) -> Post {
        let at = gate.hashed() & (self.slots.len() - 1);
        let slot = &mut self.slots[at];
        if slot.gate == Some(gate) {
            slot.gate = None;
            return slot.post;
        }
        if slot.overflown > 0
            && let Some(left) = self.overflow.remove(&gate)
        {
            slot.overflown -= 1;
            return left;
        }
        if slot.gate.is_none() {
            (slot.gate, slot.post) = (Some(gate), post);
        } else {
            slot.overflown += 1;
            self.overflow.insert(gate, post);
        }
        NO_POST
    }

    #[inline(always)]
    pub fn post(&mut self, gate: Gate, post: Post) {
        if gate.is_of_message() {
            self.swap(gate, post);
        } else {
            self.use_group(gate, |group| {
                group.posts.push(post);
                group.latest = group.latest.joined(post);
            });
        }
    }

    #[inline(always)]
    pub fn is_complete(&self, edge: &Edge) -> bool {
        if edge.gate().is_of_message() {
            return self.find(edge.gate()).is_some();
        }
        let posts = self.of_groups.get(&edge.gate()).map_or(&[][..], |group| &group.posts);
        match edge.awaits() {
            Some(WaitKind::EarlyScan) => {
                posts.iter().filter(|post| post.position < edge.tag).count()
            }
            _ => posts.len(),
        }
        .ge(&(edge.posts as usize))
    }

    /// The posts until `end_ns`, joined.
    #[inline(always)]
    pub fn pass(&mut self, edge: &Edge, end_ns: i64) -> Post {
        let mut post = NO_POST;
        let mut look = |group: &Group| {
            let is_scan = edge.awaits() == Some(WaitKind::EarlyScan);
            let counts =
                |post: &Post| post.time_ns <= end_ns && (!is_scan || post.position < edge.tag);
            post = match group.latest.time_ns <= end_ns && !is_scan {
                true => group.latest,
                false => group.posts.iter().copied().filter(counts).fold(NO_POST, Post::joined),
            };
        };
        match (edge.gate().is_of_message(), edge.uses) {
            (true, 0) => post = self.find(edge.gate()).unwrap_or(post),
            (true, _) => post = self.swap(edge.gate(), NO_POST),
            (false, 0) => self.of_groups.get(&edge.gate()).into_iter().for_each(look),
            (false, uses) => self.use_group(edge.gate(), |group| {
                group.uses = uses;
                look(group);
            }),
        }
        if post.time_ns <= end_ns { post } else { NO_POST }
    }

    fn use_group(&mut self, gate: Gate, visit: impl FnOnce(&mut Group)) {
        let new = || Group { posts: Vec::new(), latest: NO_POST, used: 0, uses: u32::MAX };
        let group = self.of_groups.entry(gate).or_insert_with(new);
        visit(group);
        group.used += 1;
        if group.used >= group.uses {
            self.of_groups.remove(&gate);
        }
    }
}
