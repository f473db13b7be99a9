//! What an entry says for the checks, in words after its [`Arguments`](crate::event::Arguments).
//! Older logs lack them. A datatype is the number of its [`Signature`](crate::definition::Signature),
//! or 0 if that is unknown.

use rankscope_calls::predefined::OPERATORS;
use rankscope_calls::{Class, Function, ObjectKind, Role};

use crate::wire::{unzigzag, zigzag};

/// What a receive takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Room {
    pub datatype: u32,
    pub bytes: u64,
}

impl Room {
    #[inline(always)]
    pub fn words(self) -> [u64; 2] {
        [self.datatype.into(), self.bytes]
    }

    /// `arguments` are those of an entry of this class.
    #[inline(always)]
    pub fn of(class: Class, arguments: &[u64]) -> Option<Self> {
        let at = match class {
            Class::Receive | Class::PartitionedReceive => 3,
            Class::SendReceive => 8,
            Class::MatchedReceive => 1,
            _ => return None,
        };
        let &[datatype, bytes] = arguments.get(at..)?.first_chunk()?;
        Some(Self { datatype: datatype as u32, bytes })
    }
}

/// Of a send. It comes before the room.
#[inline(always)]
pub fn sent_type(class: Class, arguments: &[u64]) -> u32 {
    arguments.get(if class == Class::SendReceive { 7 } else { 4 }).map_or(0, |&word| word as u32)
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Operator {
    #[default]
    Unknown,
    /// Its place in [`OPERATORS`].
    Predefined(u8),
    /// The site of its function's start, or 0.
    User(u32),
}

impl Operator {
    pub const REPLACE: Self = Self::Predefined(OPERATORS.len() as u8 - 2);
    pub const NO_OP: Self = Self::Predefined(OPERATORS.len() as u8 - 1);
    const FIRST_USER: u64 = 32;
}

/// A member's part in a collective.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Contribution {
    pub sent_type: u32,
    pub received_type: u32,
    pub operator: Operator,
    pub in_place: bool,
    /// Where each pair of members has a count of its own: the bytes and the elements of the blocks
    /// that it sends, less those that it receives, each times its [`pair_weight`]. Each adds up to 0
    /// over all members, if they agree. Untyped data has no sum of elements.
    pub size_sum: Option<u64>,
    pub type_sum: Option<u64>,
}

/// For a block between two ranks of a communicator. It is odd, and so keeps any difference.
#[inline(always)]
pub fn pair_weight(from: u32, to: u32) -> u64 {
    let mixed = (u64::from(from) << 32 | u64::from(to)).wrapping_add(1);
    let mixed = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) | 1
}

impl Contribution {
    #[inline(always)]
    pub fn append_to(&self, record: &mut Vec<u64>) {
        let operator = match self.operator {
            Operator::Unknown => 0,
            Operator::Predefined(place) => u64::from(place) + 1,
            Operator::User(site) => Operator::FIRST_USER + u64::from(site),
        };
        let flags = operator << 1 | u64::from(self.in_place);
        record.extend_from_slice(&[self.sent_type.into(), self.received_type.into(), flags]);
        if let Some(sum) = self.size_sum {
            record.push(sum);
            record.extend(self.type_sum);
        }
    }

    pub fn of(arguments: &[u64]) -> Option<Self> {
        let (&[sent, received, flags], sums) = arguments.get(4..)?.split_first_chunk()?;
        let operator = match flags >> 1 {
            0 => Operator::Unknown,
            code @ ..Operator::FIRST_USER => Operator::Predefined(code as u8 - 1),
            code => Operator::User((code - Operator::FIRST_USER) as u32),
        };
        Some(Self {
            sent_type: sent as u32,
            received_type: received as u32,
            operator,
            in_place: flags & 1 != 0,
            size_sum: sums.first().copied(),
            type_sum: sums.get(1).copied(),
        })
    }
}

/// A call on a window, unless it has a group.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct WindowUse {
    pub is_exclusive: bool,
    /// A fence with `MPI_MODE_NOSUCCEED`.
    pub is_last: bool,
    /// It only synchronises, or repeats a recent look at the target, as a loop does that polls.
    pub is_idle: bool,
    pub transfer: Option<Transfer>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Transfer {
    /// In the target's units.
    pub displacement: i64,
    /// From there to the first byte that it accesses, and on to the end of the last.
    pub offset: i64,
    pub span: u64,
    /// The data at the end that it comes from, and at the other.
    pub sent: Room,
    pub room: Room,
}

impl WindowUse {
    pub fn append_to(&self, record: &mut Vec<u64>) {
        let flags = [self.is_idle, self.is_last, self.is_exclusive];
        record.push(flags.into_iter().fold(0, |word, flag| word << 1 | u64::from(flag)));
        if let Some(Transfer { displacement, offset, span, sent, room }) = self.transfer {
            record.extend_from_slice(&[zigzag(displacement), zigzag(offset), span]);
            record.extend_from_slice([sent.words(), room.words()].as_flattened());
        }
    }

    pub fn of(function: &Function, arguments: &[u64]) -> Option<Self> {
        (function.class == Class::Access(ObjectKind::Window) && !function.has(Role::Group))
            .then_some(())?;
        let (&flags, rest) = arguments.get(3..)?.split_first()?;
        let room = |datatype: u64, bytes| Room { datatype: datatype as u32, bytes };
        let transfer =
            rest.first_chunk().map(|&[displacement, offset, span, a, b, c, d]| Transfer {
                displacement: unzigzag(displacement),
                offset: unzigzag(offset),
                span,
                sent: room(a, b),
                room: room(c, d),
            });
        let [is_exclusive, is_last, is_idle] = [1, 2, 4].map(|bit| flags & bit != 0);
        Some(Self { is_exclusive, is_last, is_idle, transfer })
    }
}
