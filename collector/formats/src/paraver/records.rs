//! Checks the lines of a `.prv` file, and hands what they say to a sorter, by rank and time.

use rankscope_trace::Warning;
use rustc_hash::FxHashSet;

use super::comms::Declared;
use super::fields::{plain_record, split};
use super::header::{Header, MAGIC};
use super::numbers::{
    BYTES_RECEIVED, BYTES_SENT, CALLS, COMMUNICATOR, PARALLEL_BODY, REDUCE, SAMPLE_EXTRA, cuda,
    recent, state,
};
use crate::sorter::Batch;

/// The second half of a record's key. Events come first, so that the others find their calls.
/// The words of each begin with the thread.
pub mod phase {
    /// Pairs of type and value.
    pub const EVENTS: i64 = 0;
    /// The events that later tracers write in its place.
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
pub struct ThreadSurvey {
    pub from_ns: i64,
    pub to_ns: i64,
    pub has_states: bool,
    pub has_parallel_body: bool,
    /// Events of the type [`recent::BODY`], whatever they mean in this file.
    pub has_recent_body: bool,
    /// The type of some event that may be a GPU's work; else 0.
    pub work_type: u64,
}

impl Default for ThreadSurvey {
    fn default() -> Self {
        Self {
            from_ns: i64::MAX,
            to_ns: i64::MIN,
            has_states: false,
            has_parallel_body: false,
            has_recent_body: false,
            work_type: 0,
        }
    }
}

impl ThreadSurvey {
    pub fn absorb(&mut self, other: &Self) {
        (self.from_ns, self.to_ns) = (self.from_ns.min(other.from_ns), self.to_ns.max(other.to_ns));
        self.has_states |= other.has_states;
        self.has_parallel_body |= other.has_parallel_body;
        self.has_recent_body |= other.has_recent_body;
        self.work_type = self.work_type.max(other.work_type);
    }
}

#[derive(Default)]
pub struct Survey {
    pub threads: Vec<ThreadSurvey>,
    pub declared: Vec<Declared>,
    /// By application, from 1, and id.
    pub used_comms: FxHashSet<(u64, u64)>,
    pub warnings: Vec<Warning>,
}

impl Survey {
    pub fn new(header: &Header) -> Self {
        let threads = header.first_threads[header.ranks.len()] as usize;
        Self { threads: vec![ThreadSurvey::default(); threads], ..Self::default() }
    }

    pub fn absorb(&mut self, other: Self) {
        self.threads.iter_mut().zip(&other.threads).for_each(|(own, other)| own.absorb(other));
        self.declared.extend(other.declared);
        self.used_comms.extend(other.used_comms);
        self.warnings.extend(other.warnings);
    }
}

pub struct Parser<'a> {
    header: &'a Header,
    pub survey: Survey,
    pub batch: Batch,
    /// The line, the thread and the start of the last state that the batch got.
    last_state: Option<(u64, (u32, u32), i64)>,
}

impl<'a> Parser<'a> {
    pub fn new(header: &'a Header) -> Self {
        Self { header, survey: Survey::new(header), batch: Batch::default(), last_state: None }
    }

    /// The error is the number of a line, and the cause.
    pub fn parse(&mut self, mut block: &[u8], mut line: u64) -> Result<(), (u64, String)> {
        let mut fields = Vec::new();
        self.last_state = None;
        while !block.is_empty() {
            if let Some(length) = plain_record(block, &mut fields) {
                self.add(block[0], line, &mut fields).map_err(|cause| (line, cause))?;
                (block, line) = (&block[length..], line + 1);
                continue;
            }
            let end = memchr::memchr(b'\n', block);
            let text = block[..end.unwrap_or(block.len())].trim_ascii();
            match (self.parse_line(text, line, &mut fields), end) {
                (Ok(()), Some(_)) => {}
                (Err(cause), Some(_)) => return Err((line, cause)),
                (Err(_), None) => self.survey.warnings.push(Warning::LineCutOff { line }),
                (Ok(()), None) if !text.first().is_some_and(u8::is_ascii_digit) => {}
                (Ok(()), None) => self.survey.warnings.push(Warning::LineUnended { line }),
            }
            (block, line) = (&block[end.map_or(block.len(), |end| end + 1)..], line + 1);
        }
        Ok(())
    }

    fn parse_line(&mut self, text: &[u8], line: u64, fields: &mut Vec<u64>) -> Result<(), String> {
        let is_header =
            text.strip_prefix(MAGIC.as_bytes()).is_some_and(|rest| rest.starts_with(b" ("));
        let cause = match text {
            _ if line == 1 => return Ok(()),
            _ if is_header => "a second header begins here, as if two traces were joined",
            // The last is an old editor's end of file.
            [] | [b'#', ..] | [0x1a] => return Ok(()),
            [kind @ (b'1'..=b'4' | b'c' | b'i'), b':', rest @ ..] => {
                return split(rest, fields).and_then(|()| self.add(*kind, line, fields));
            }
            _ => "a record begins with `1:`, `2:`, `3:`, `4:`, `c:` or `i:`, and this does not",
        };
        Err(cause.to_owned())
    }

    #[inline(always)]
    fn add(&mut self, kind: u8, line: u64, fields: &mut [u64]) -> Result<(), String> {
        let header = self.header;
        match (kind, &fields[..]) {
            (b'1', &[_, application, task, thread, begin, end, number]) => {
                let at = header.locate(application, task, thread)?;
                let (begin_ns, end_ns) = (header.ns(begin)?, header.ns(end)?);
                if end < begin {
                    return Err(format!("the state ends at {end}, before it begins at {begin}"));
                } else if number != state::NOT_CREATED {
                    self.see(at, begin_ns, end_ns).has_states = true;
                }
                if number != state::RUNNING && end > begin {
                    self.last_state = Some((line, at, begin_ns));
                    let words = [at.1.into(), end_ns as u64, number];
                    self.batch.push_words(at.0, (begin_ns, phase::STATE), &words);
                }
            }
            (b'2', &[_, application, task, thread, time, ref pairs @ ..])
                if !pairs.is_empty() && pairs.len() % 2 == 0 =>
            {
                let (at, time_ns) = (header.locate(application, task, thread)?, header.ns(time)?);
                // Our own samples also come from before a thread's first event.
                if pairs[0] != SAMPLE_EXTRA {
                    self.see(at, time_ns, time_ns);
                }
                for pair in pairs.chunks_exact(2) {
                    match pair[0] {
                        COMMUNICATOR => _ = self.survey.used_comms.insert((application, pair[1])),
                        PARALLEL_BODY => self.see(at, time_ns, time_ns).has_parallel_body = true,
                        kind if cuda::is_work(kind) => {
                            self.see(at, time_ns, time_ns).work_type = kind
                        }
                        recent::BODY => self.see(at, time_ns, time_ns).has_recent_body = true,
                        _ => {}
                    }
                }
                // Extrae writes a call's state just before it, and the call says more.
                if self.last_state == Some((line - 1, at, time_ns))
                    && CALLS.contains(&pairs[0])
                    && ![0, REDUCE].contains(&pairs[1])
                {
                    self.batch.remove_last();
                }
                fields[4] = at.1.into();
                self.batch.push_words(at.0, (time_ns, phase::EVENTS), &fields[4..]);
            }
            (b'3', &[_, application, task, thread, sent, left, ref rest @ ..])
                if rest.len() == 8 =>
            {
                let from = header.locate(application, task, thread)?;
                let to = header.locate(rest[1], rest[2], rest[3])?;
                let [posted, received, bytes, tag] = [rest[4], rest[5], rest[6], rest[7]];
                let (sent_ns, received_ns) = (header.ns(sent)?, header.ns(received)?);
                header.ns(left)?;
                let pair = line % u64::from(u32::MAX) + 1;
                let ends = [
                    (from, to, sent_ns, phase::SEND),
                    (to, from, header.ns(posted)?.min(received_ns), phase::POST),
                    (to, from, received_ns, phase::RECEIVE),
                ];
                for (own, other, time_ns, phase) in ends {
                    self.see(own, time_ns, time_ns);
                    let words = [own.1.into(), other.0.into(), bytes, tag, pair];
                    self.batch.push_words(own.0, (time_ns, phase), &words);
                }
            }
            (b'4', &[_, application, task, thread, time, comm, sent, received, ..]) => {
                let (at, time_ns) = (header.locate(application, task, thread)?, header.ns(time)?);
                self.survey.used_comms.insert((application, comm));
                let words =
                    [at.1.into(), COMMUNICATOR, comm, BYTES_SENT, sent, BYTES_RECEIVED, received];
                self.batch.push_words(at.0, (time_ns, phase::COLLECTIVE), &words);
            }
            (b'c', &[application, id, size, ref tasks @ ..]) if size == tasks.len() as u64 => {
                let tasks = tasks.to_vec();
                self.survey.declared.push(Declared { line, application, id, tasks, groups: None });
            }
            (b'i', &[application, id, first, _, second, _]) => {
                let (tasks, groups) = (Vec::new(), Some([first, second]));
                self.survey.declared.push(Declared { line, application, id, tasks, groups });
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
    fn see(&mut self, (rank, thread): (u32, u32), from_ns: i64, to_ns: i64) -> &mut ThreadSurvey {
        let first = self.header.first_threads[rank as usize];
        let seen = &mut self.survey.threads[(first + thread) as usize];
        (seen.from_ns, seen.to_ns) = (seen.from_ns.min(from_ns), seen.to_ns.max(to_ns));
        seen
    }
}
