//! Messages that their receives take as other datatypes, or have no room for.

use std::collections::BTreeMap;

use rankscope_graph::CallId;
use rankscope_text::format::count;
use rankscope_trace::rows::{Call, Matching, Message};
use rankscope_trace::{TraceError, view};

use crate::context::Context;
use crate::problem::{Checked, Kind, Problem};
use crate::signatures::{Difference, Differences};
use crate::words::distinct;

view! { Contents of messages { bytes, send_type, recv_type, recv_bytes } }

/// Of each pair of datatypes and ranks. The further ones are only counted with these.
const MOST_INSTANCES: u64 = 10_000;
const MOST_NOTES: usize = 3;

#[derive(Clone, Copy)]
enum Fault {
    Type(Difference),
    Length,
    /// Harmless.
    Name(Difference),
}

struct Instance {
    message: Message,
    fault: Fault,
    /// Those that were given the datatypes and counts.
    calls: [CallId; 2],
    count: u64,
}

fn fault(
    context: &Context,
    &Contents { bytes, send_type, recv_type, recv_bytes }: &Contents,
) -> Option<Fault> {
    let room = recv_bytes?;
    match context.signatures.compare(send_type, recv_type, bytes.min(room)) {
        Differences { of_bits: Some(difference), .. } => Some(Fault::Type(difference)),
        _ if bytes > room => Some(Fault::Length),
        Differences { of_name, .. } => of_name.map(Fault::Name),
    }
}

pub fn check(context: &Context, checked: &mut Checked) -> Result<(), TraceError> {
    let (mut instances, mut kept) = (Vec::<Instance>::new(), BTreeMap::new());
    let mut add = |message: Message| {
        let (fault, send, receive) =
            (fault(context, &(&message).into())?, message.send_call?, message.recv_call?);
        let key = (
            message.src,
            message.dst,
            message.send_type,
            message.recv_type,
            matches!(fault, Fault::Length),
        );
        let (seen, last) = kept.entry(key).or_insert((0, 0));
        let most = if matches!(fault, Fault::Name(_)) {
            1
        } else {
            MOST_INSTANCES / context.meta.ranks.len() as u64 + 1
        };
        *seen += 1;
        if *seen <= most || message.recv_ns.is_none() {
            *last = instances.len();
            instances.push(Instance {
                message,
                fault,
                calls: [
                    (message.src, message.send_init_call.unwrap_or(send)),
                    (message.dst, message.recv_init_call.unwrap_or(receive)),
                ],
                count: 0,
            });
        }
        instances[*last].count += 1;
        Some(())
    };
    let table = context.trace.table::<Message>()?;
    table.fold_chunks(
        |chunk| table.read_where(chunk, |row: &Contents| fault(context, row).is_some()),
        |rows| {
            rows.into_iter()
                .filter(|row| row.matching == Matching::Matched)
                .for_each(|row| _ = add(row))
        },
    )?;
    // No status says what a wildcard took if MPI aborted on it.
    let guessed = context.pending.too_long.iter().copied();
    guessed
        .filter(|row| row.recv_call.is_some_and(|call| context.has_died_in((row.dst, call))))
        .for_each(|row| _ = add(row));

    let found = context.find(instances.iter().flat_map(|instance| instance.calls))?;
    instances.sort_by_key(|instance| instance.message.send_ns);
    let (mut problems, mut notes) = (BTreeMap::new(), BTreeMap::new());
    for Instance { message, fault, calls: ids, count } in instances {
        let calls = ids.map(|id| found.get(id));
        let (kind, text) = describe(context, &message, fault, &calls);
        let lines = calls.each_ref().map(|call| context.point(call));
        let Some(kind) = kind else {
            notes.entry(lines).or_insert(text);
            continue;
        };
        let problem = problems.entry((kind, lines)).or_insert_with(|| Problem {
            sites: context.sites(calls.iter().rev()),
            count: 0,
            ..Problem::at(kind, text, &calls[1])
        });
        problem.count += count;
        problem.is_fatal |= Some(message.bytes) > message.recv_bytes
            && message.recv_call.is_some_and(|call| context.has_died_in((message.dst, call)));
        problem.ranks.extend([message.src, message.dst]);
    }
    checked.problems.extend(
        problems
            .into_values()
            .map(|found| Problem { ranks: distinct(found.ranks.clone()), ..found }),
    );
    checked.notes.extend(notes.into_values().take(MOST_NOTES));
    Ok(())
}

/// Without a kind, it is a note.
fn describe(
    context: &Context,
    message: &Message,
    fault: Fault,
    calls: &[Call; 2],
) -> (Option<Kind>, String) {
    let [send, receive] =
        calls.each_ref().map(|call| format!("rank {}'s {}", call.rank, context.describe(call)));
    let [bytes, room] = [message.bytes, message.recv_bytes.unwrap_or(0)].map(count);
    let which = format!("with tag {} on {}", message.tag, context.comm_name(message.comm));
    match fault {
        Fault::Length => (
            Some(Kind::Truncation),
            format!(
                "A message of {bytes} bytes from {send} is too long for {receive}, which takes {room}. It is sent {which}."
            ),
        ),
        Fault::Type(difference) => (
            Some(Kind::TypeMismatch),
            format!(
                "In a message from {send} to {receive}, {}. It has {bytes} bytes, and is sent {which}.",
                difference.describe()
            ),
        ),
        Fault::Name(Difference { sent, received, .. }) => (
            None,
            format!(
                "{sent} from {send} arrives as {received} in {receive}. Both have the same bits here, but the standard asks for one name."
            ),
        ),
    }
}
