//! Checks the lines of a `.prv` file, and hands what they say to a sorter, by rank and time.

use rustc_hash::FxHashSet;

use super::comms::Declared;
use super::fields::{plain_record, split};
use super::header::Header;
use super::numbers::{CALLS, COMMUNICATOR, PARALLEL_BODY, REDUCE, SAMPLES, state};
use crate::sorter::Batch;

/// The second half of a record's key. Events come first, so that the others find their calls.
/// The words of each begin with the thread.
pub mod phase {
    /// Pairs of type and value.
    pub const EVENTS: i64 = 0;
    /// Communicator, bytes sent, bytes received.
    pub const COLLECTIVE: i64 = 1;
    /// End, state.
    pub const STATE: i64 = 2;
    /// Peer, bytes, tag, and the number that pairs the ends.
    pub const SEND: i64 = 3;
    pub const POST: i64 = 4;
    pub const RECEIVE: i64 = 5;
}

/// What is known of one thread before its records are replayed.
#[derive(Clone, Copy)]
pub struct Lane {
    pub from_ns: i64,
    pub to_ns: i64,
    pub has_states: bool,
    pub has_parallel_body: bool,
}

impl Lane {
    const UNSEEN: Self =
        Self { from_ns: i64::MAX, to_ns: i64::MIN, has_states: false, has_parallel_body: false };
}

pub struct Survey {
    pub lanes: Vec<Lane>,
    pub declared: Vec<Declared>,
    /// By application, from 1, and id.
    pub used_comms: FxHashSet<(u64, u64)>,
    pub has_samples: bool,
    pub warnings: Vec<String>,
}

impl Survey {
    pub fn new(header: &Header) -> Self {
        let lanes = vec![Lane::UNSEEN; header.first_lanes[header.ranks.len()] as usize];
        Self {
            lanes,
            declared: Vec::new(),
            used_comms: FxHashSet::default(),
            has_samples: false,
            warnings: Vec::new(),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for (own, other) in self.lanes.iter_mut().zip(other.lanes) {
            (own.from_ns, own.to_ns) = (own.from_ns.min(other.from_ns), own.to_ns.max(other.to_ns));
            own.has_states |= other.has_states;
            own.has_parallel_body |= other.has_parallel_body;
        }
        self.declared.extend(other.declared);
        self.used_comms.extend(other.used_comms);
        self.has_samples |= other.has_samples;
        self.warnings.extend(other.warnings);
    }
}

pub struct Parser<'a> {
    pub header: &'a Header,
    pub survey: Survey,
    pub batch: Batch,
    /// The line, the thread and the start of the last state that the batch got.
    pub last_state: (u64, (u32, u32), i64),
}

impl Parser<'_> {
    /// The error is the number of a line, and the cause.
    pub fn parse(&mut self, mut block: &[u8], mut line: u64) -> Result<(), (u64, String)> {
        let mut fields = Vec::new();
        self.last_state = Default::default();
        while !block.is_empty() {
            if let Some(length) = plain_record(block, &mut fields) {
                self.add(block[0], line, &mut fields).map_err(|cause| (line, cause))?;
                (block, line) = (&block[length..], line + 1);
                continue;
            }
            let end = memchr::memchr(b'\n', block);
            let text = block[..end.unwrap_or(block.len())].trim_ascii();
            match (if line == 1 { Ok(()) } else { self.parse_line(text, line, &mut fields) }, end) {
                (Ok(()), Some(_)) => {}
                (Err(cause), Some(_)) => return Err((line, cause)),
                (Err(_), None) => self.survey.warnings.push(format!(
                    "line {line} is cut off, and is left out; the trace may have gone on"
                )),
                (Ok(()), None) if !text.first().is_some_and(u8::is_ascii_digit) => {}
                (Ok(()), None) => self.survey.warnings.push(format!(
                    "line {line} has no line end; it is kept, but may be cut off in its last number"
                )),
            }
            (block, line) = (&block[end.map_or(block.len(), |end| end + 1)..], line + 1);
        }
        Ok(())
    }

    fn parse_line(&mut self, text: &[u8], line: u64, fields: &mut Vec<u64>) -> Result<(), String> {
        let (kind, rest) = match text {
            [b'#', ..] if super::begins(text) && text.get(8..10) == Some(b" (") => {
                return Err("a second header begins here, as if two traces were joined".to_owned());
            }
            // The last is an old editor's end of file.
            [] | [b'#', ..] | [0x1a] => return Ok(()),
            [kind @ (b'1'..=b'4' | b'c' | b'i'), b':', rest @ ..] => (*kind, rest),
            _ => {
                return Err(
                    "a record begins with `1:`, `2:`, `3:`, `4:`, `c:` or `i:`, and this does not"
                        .to_owned(),
                );
            }
        };
        split(rest, fields)?;
        self.add(kind, line, fields)
    }

    #[inline(always)]
    fn add(&mut self, kind: u8, line: u64, fields: &mut [u64]) -> Result<(), String> {
        let header = self.header;
        match (kind, &fields[..]) {
            (b'1', &[_, application, task, thread, begin, end, number]) => {
                let (at, begin_ns, end_ns) =
                    (header.locate(application, task, thread)?, header.ns(begin)?, header.ns(end)?);
                if end < begin {
                    return Err(format!("the state ends at {end}, before it begins at {begin}"));
                } else if number != state::NOT_CREATED {
                    self.see(at, begin_ns, end_ns).has_states = true;
                    if number != state::RUNNING && end > begin {
                        self.last_state = (line, at, begin_ns);
                        self.batch.push_words(
                            at.0,
                            (begin_ns, phase::STATE),
                            &[at.1.into(), end_ns as u64, number],
                        );
                    }
                }
            }
            (b'2', &[_, application, task, thread, time, ref pairs @ ..])
                if !pairs.is_empty() && pairs.len() % 2 == 0 =>
            {
                let (at, time_ns) = (header.locate(application, task, thread)?, header.ns(time)?);
                self.see(at, time_ns, time_ns);
                for pair in pairs.chunks_exact(2) {
                    match pair[0] {
                        COMMUNICATOR => _ = self.survey.used_comms.insert((application, pair[1])),
                        PARALLEL_BODY => self.see(at, time_ns, time_ns).has_parallel_body = true,
                        kind => self.survey.has_samples |= SAMPLES.contains(&kind),
                    }
                }
                // Extrae writes a call's state just before it, and the call says more.
                if self.last_state == (line - 1, at, time_ns)
                    && CALLS.contains(&pairs[0])
                    && ![0, REDUCE].contains(&pairs[1])
                {
                    self.batch.remove_last();
                }
                fields[4] = at.1.into();
                self.batch.push_words(at.0, (time_ns, phase::EVENTS), &fields[4..]);
            }
            (
                b'3',
                &[
                    _,
                    app,
                    task,
                    thread,
                    sent,
                    left,
                    _,
                    to_app,
                    to_task,
                    to_thread,
                    posted,
                    received,
                    bytes,
                    tag,
                ],
            ) => {
                let (from, to) =
                    (header.locate(app, task, thread)?, header.locate(to_app, to_task, to_thread)?);
                let ([sent_ns, received_ns], _) =
                    ([header.ns(sent)?, header.ns(received)?], header.ns(left)?);
                let (posted_ns, pair) =
                    (header.ns(posted)?.min(received_ns), line % u64::from(u32::MAX) + 1);
                let ends = [
                    (from, to, sent_ns, phase::SEND),
                    (to, from, posted_ns, phase::POST),
                    (to, from, received_ns, phase::RECEIVE),
                ];
                for (own, other, time_ns, phase) in ends {
                    self.see(own, time_ns, time_ns);
                    self.batch.push_words(
                        own.0,
                        (time_ns, phase),
                        &[own.1.into(), other.0.into(), bytes, tag, pair],
                    );
                }
            }
            (b'4', &[_, application, task, thread, time, comm, sent, received, ..]) => {
                let (at, time_ns) = (header.locate(application, task, thread)?, header.ns(time)?);
                self.survey.used_comms.insert((application, comm));
                self.batch.push_words(
                    at.0,
                    (time_ns, phase::COLLECTIVE),
                    &[at.1.into(), comm, sent, received],
                );
            }
            (b'c', &[application, id, size, ref tasks @ ..]) if size == tasks.len() as u64 => {
                self.survey.declared.push(Declared {
                    line,
                    application,
                    id,
                    tasks: tasks.to_vec(),
                    groups: None,
                });
            }
            (b'i', &[application, id, first, _, second, _]) => {
                self.survey.declared.push(Declared {
                    line,
                    application,
                    id,
                    tasks: Vec::new(),
                    groups: Some([first, second]),
                });
            }
            _ => {
                let form = match kind {
                    b'1' => "a state has 8",
                    b'2' => "an event has 6, and then pairs of type and value",
                    b'3' => "a message has 15",
                    b'4' => "a collective has 9 or more",
                    b'c' => "a communicator has 4, and then as many as the fourth says",
                    _ => "an intercommunicator has 7",
                };
                return Err(format!("it has {} fields, but {form}", fields.len() + 1));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn see(&mut self, (rank, thread): (u32, u32), from_ns: i64, to_ns: i64) -> &mut Lane {
        let lane =
            &mut self.survey.lanes[(self.header.first_lanes[rank as usize] + thread) as usize];
        (lane.from_ns, lane.to_ns) = (lane.from_ns.min(from_ns), lane.to_ns.max(to_ns));
        lane
    }
}
