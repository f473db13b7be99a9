//! Describes a rank's part in a collective.

use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::{Flow, Role};
use rankscope_guest::mpi::collective::Collective;
use rankscope_guest::mpi::{Arguments, Buffer, Direction, Membership};
use rankscope_rawlog::details::{Contribution, Operator, pair_weight};
use rankscope_rawlog::event::Arguments as Asked;

use crate::handles::{CommInfo, HandleCaches, IS_MPI_UP};
use crate::thread::{Scratch, Thread};

/// All that a rank sends, or receives.
#[derive(Default)]
struct Side {
    bytes: u64,
    datatype: Option<u32>,
    address: usize,
    size_sum: u64,
    type_sum: u64,
    is_untyped: bool,
    is_unusual: bool,
}

/// Returns whether nothing about it is unusual.
#[inline(never)]
pub fn describe(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) -> bool {
    let root = arguments.rank(Role::Root);
    let work = |handles: &mut HandleCaches, collective: &Collective, comm: CommInfo| {
        let (function, own) = (arguments.function, comm.membership);
        let has_pairs =
            function.has_varying_counts() || function.flow().is_some_and(Flow::is_neighbourhood);
        let summed = (has_pairs && !own.is_inter()).then_some(own);
        let sent = side(handles, collective, Direction::Send, summed);
        let received = side(handles, collective, Direction::Receive, summed);
        Asked::Collective { comm: comm.id, root, sent: sent.bytes, received: received.bytes }
            .encode(call.entry, &mut call.words);
        if !function.moves_data() {
            return true;
        }
        let reduces = arguments.has(Role::Operator) && sent.bytes | received.bytes != 0;
        let operator = if reduces {
            handles.operator(arguments.handle(Role::Operator))
        } else {
            Some(Operator::Unknown)
        };
        let is_typed = summed.is_some() && !sent.is_untyped && !received.is_untyped;
        let in_place = collective.is_in_place();
        Contribution {
            sent_type: sent.datatype.unwrap_or(0),
            received_type: received.datatype.unwrap_or(0),
            operator: operator.unwrap_or_default(),
            in_place,
            size_sum: summed.map(|_| sent.size_sum.wrapping_sub(received.size_sum)),
            type_sum: is_typed.then_some(sent.type_sum.wrapping_sub(received.type_sum)),
        }
        .append_to(&mut call.words);
        let has_odd_buffer = [sent.address, received.address].contains(&arguments.mpi.abi.in_place);
        !(sent.is_unusual || received.is_unusual || has_odd_buffer || in_place)
            && sent.address != received.address
            && !matches!(operator, None | Some(Operator::REPLACE | Operator::NO_OP))
            && (!arguments.has(Role::Root) || root.cast_unsigned() < own.peers())
    };
    let is_usual = thread.handles.with_collective(arguments, work).unwrap_or_else(|| {
        Asked::Collective { comm: 0, root, sent: 0, received: 0 }
            .encode(call.entry, &mut call.words);
        false
    });
    is_usual && arguments.has_room_for_request() && IS_MPI_UP.load(Relaxed)
}

/// The sums are left out without the rank's own place.
#[inline(always)]
fn side(
    handles: &mut HandleCaches,
    collective: &Collective,
    direction: Direction,
    own: Option<Membership>,
) -> Side {
    let mut side = Side::default();
    collective.for_each_share(
        direction,
        #[inline(always)]
        |Buffer { address, count, datatype }, members, copies| {
            let Ok(count) = u64::try_from(count) else { return side.is_unusual = true };
            let info = handles.datatype(datatype);
            let room = info.room(count);
            side.is_unusual |= !info.is_usable || address == 0;
            if room.bytes == 0 {
                return;
            }
            side.bytes = side.bytes.saturating_add(room.bytes.saturating_mul(copies.into()));
            let is_same = side.datatype.is_none_or(|known| known == room.datatype);
            (side.datatype, side.address) =
                (Some(if is_same { room.datatype } else { 0 }), address);
            let Some(own) = own else { return };
            let weight = members.fold(0_u64, |sum, member| {
                let [from, to] = if direction == Direction::Send {
                    [own.rank, member]
                } else {
                    [member, own.rank]
                };
                sum.wrapping_add(pair_weight(from, to))
            });
            side.size_sum = side.size_sum.wrapping_add(room.bytes.wrapping_mul(weight));
            side.type_sum =
                side.type_sum.wrapping_add(count.wrapping_mul(info.weight).wrapping_mul(weight));
            side.is_untyped |= info.weight == 0;
        },
    );
    side
}
