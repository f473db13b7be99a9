//! Whether the members of a collective agree on its datatypes, its operator, its use in place, and
//! the counts for each pair of them.

use std::collections::BTreeMap;

use rankscope_calls::{Flow, Role};
use rankscope_graph::memory::{Part, Series};
use rankscope_rawlog::details::pair_weight;
use rankscope_trace::rows::Collective;
use rankscope_trace::{Name, Rank, TraceError, view};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::signatures::Difference;

view! {
    Details of collectives { comm, persistent, instance, root, send_type, recv_type, operator, in_place, size_sum, type_sum }
}

/// Among more members, the search for the one pair that disagrees takes too long.
const MOST_SEARCHED: usize = 1024;

type Key = (u32, Option<u32>, u64);

pub enum Disagreement {
    /// With the sender and the receiver.
    Type(Difference, [Rank; 2]),
    /// Of some pair's block.
    BlockType,
    /// With the sender, the receiver and the excess of the sender's bytes, if one pair explains it.
    BlockSize(Option<([Rank; 2], i64)>),
    Operator,
    InPlace,
}

/// The rows of the collectives whose members' rows differ at all.
pub struct Contributions(FxHashMap<Key, Vec<Collective>>);

#[derive(Default)]
struct Summary {
    datatype: Option<u32>,
    operator: Option<Name>,
    in_place: Option<bool>,
    sums: [u64; 2],
    differs: bool,
}

fn is_new<T: PartialEq + Copy>(known: &mut Option<T>, value: Option<T>) -> bool {
    value.is_some_and(|value| *known.get_or_insert(value) != value)
}

impl Contributions {
    pub fn of(context: &Context) -> Result<Self, TraceError> {
        let key =
            |row: &Details| (row.comm, row.persistent.map(|request| request as u32), row.instance);
        let (table, mut summaries) =
            (context.trace.table::<Collective>()?, FxHashMap::<Key, Summary>::default());
        table.view().for_each(|row: &Details| {
            if row.send_type.or(row.recv_type).is_none() && row.size_sum.is_none() {
                return;
            }
            let Summary { datatype, operator, in_place, sums, differs } =
                summaries.entry(key(row)).or_default();
            *differs |= is_new(datatype, row.send_type)
                | is_new(datatype, row.recv_type)
                | is_new(operator, row.operator)
                | is_new(in_place, row.root.is_none().then_some(row.in_place));
            for (sum, part) in sums.iter_mut().zip([row.size_sum, row.type_sum]) {
                *sum = sum.wrapping_add(part.unwrap_or(0));
            }
        })?;
        summaries.retain(|_, summary| summary.differs || summary.sums != [0; 2]);
        let mut rows = FxHashMap::<_, Vec<_>>::default();
        if !summaries.is_empty() {
            table.fold_chunks(
                |chunk| table.read_where(chunk, |row: &Details| summaries.contains_key(&key(row))),
                |found| {
                    found
                        .into_iter()
                        .for_each(|row| rows.entry(key(&(&row).into())).or_default().push(row))
                },
            )?;
        }
        Ok(Self(rows))
    }

    /// Empty where all agree.
    pub fn rows(&self, part: &Part) -> &[Collective] {
        let persistent =
            if let Series::Starts(request) = part.series { Some(request) } else { None };
        self.0.get(&(part.comm, persistent, part.instance)).map_or(&[], Vec::as_slice)
    }
}

/// The members agree on the function and the root.
pub fn disagreement(context: &Context, rows: &[Collective]) -> Option<Disagreement> {
    let (function, comm) = (context.function(rows.first()?.function)?, rows[0].comm);
    let flow = function.flow()?;
    let is_pairwise =
        flow.is_neighbourhood() || function.has(Role::SendCounts) && function.has(Role::RecvCounts);
    if let Some(found) = (!is_pairwise).then(|| types(context, rows)).flatten() {
        return Some(found);
    }
    let is_whole =
        rows.len() == context.comms.size(comm) as usize && !context.comms.has_outsiders(comm);
    let sum = |of: fn(&Collective) -> Option<u64>| {
        rows.iter()
            .try_fold(0_u64, |sum, row| Some(sum.wrapping_add(of(row)?)))
            .filter(|&sum| sum != 0 && is_whole)
    };
    let all_or_none = matches!(flow, Flow::Allreduce | Flow::Allgather | Flow::Alltoall)
        || flow == Flow::ReduceScatter && !function.has_varying_counts();
    let with_data =
        || rows.iter().filter(|row| row.bytes_sent > 0 && !context.comms.is_inter(comm));
    if let Some(excess) = sum(|row| row.size_sum) {
        Some(Disagreement::BlockSize(guilty_pair(context, rows, excess)))
    } else if sum(|row| row.type_sum).is_some() {
        Some(Disagreement::BlockType)
    } else if operators_differ(context, rows) {
        Some(Disagreement::Operator)
    } else {
        let is_mixed = with_data().any(|row| row.in_place) && with_data().any(|row| !row.in_place);
        (all_or_none && is_mixed).then_some(Disagreement::InPlace)
    }
}

/// Every sender's data meets every receiver's, but on an intercommunicator only the other group's.
fn types(context: &Context, rows: &[Collective]) -> Option<Disagreement> {
    let (comm, is_inter) = (rows[0].comm, context.comms.is_inter(rows[0].comm));
    let users = |datatype: fn(&Collective) -> Option<u32>| {
        let side = |rank| is_inter.then(|| context.comms.remote_side(comm, rank));
        BTreeMap::from_iter(
            rows.iter().rev().filter_map(|row| Some(((datatype(row)?, side(row.rank)), row.rank))),
        )
    };
    let receivers = users(|row| row.recv_type);
    users(|row| row.send_type).into_iter().find_map(|((sent, side), sender)| {
        let mut others = receivers.iter().filter(|((_, other), _)| !is_inter || *other != side);
        others.find_map(|(&(received, _), &receiver)| {
            let difference =
                context.signatures.compare(Some(sent), Some(received), u64::MAX).of_bits?;
            Some(Disagreement::Type(difference, [sender, receiver]))
        })
    })
}

/// Two programs' own functions may do the same under different names.
fn operators_differ(context: &Context, rows: &[Collective]) -> bool {
    let is_predefined =
        |name: Name| rankscope_calls::predefined::OPERATORS.contains(&name.as_str());
    let mut known = rows
        .iter()
        .filter_map(|row| Some((row.operator?, context.meta.ranks.get(row.rank.index())?.program)));
    let Some((first, program)) = known.next() else { return false };
    known.any(|(other, its_program)| {
        let are_comparable =
            program == its_program && ![first, other].contains(&Collective::USER_OPERATOR.into());
        other != first && (are_comparable || is_predefined(first) || is_predefined(other))
    })
}

/// If one block alone differs, the sum is its excess times its pair's weight.
fn guilty_pair(context: &Context, rows: &[Collective], sum: u64) -> Option<([Rank; 2], i64)> {
    let member = |row: &Collective| Some((context.comms.position(row.comm, row.rank)?, row.rank));
    let members =
        Vec::from_iter(rows.iter().filter(|_| rows.len() <= MOST_SEARCHED).filter_map(member));
    // Newton's method doubles the right bits of an odd number's inverse modulo 2⁶⁴ with each step.
    let inverse =
        |odd: u64| (0..5).fold(odd, |x, _| x.wrapping_mul(2_u64.wrapping_sub(odd.wrapping_mul(x))));
    members.iter().find_map(|&(from, sender)| {
        members.iter().find_map(|&(to, receiver)| {
            let excess = sum.wrapping_mul(inverse(pair_weight(from, to))).cast_signed();
            (excess.unsigned_abs() < 1 << 31).then_some(([sender, receiver], excess))
        })
    })
}
