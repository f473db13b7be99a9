//! The bytes of each of a thread's calls, as the `calls` table would have them.

use rankscope_calls::{Class, Detail, Function};
use rankscope_rawlog::event::{self, Arguments, Exit};
use rankscope_rawlog::payload;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default)]
pub struct Moved {
    pub bytes: u64,
    /// The point-to-point messages that it sent.
    pub messages: u64,
    pub message_bytes: u64,
    /// It started a request that another thread made.
    pub is_foreign: bool,
}

impl Moved {
    fn bytes(bytes: u64) -> Self {
        Self { bytes, ..Self::default() }
    }

    fn sent(peer: i32, bytes: u64) -> Self {
        Self { bytes, messages: u64::from(peer >= 0), message_bytes: bytes, is_foreign: false }
    }
}

#[derive(Clone, Copy)]
struct Request {
    /// What each start of a persistent one moves.
    per_start: Option<Moved>,
    receives: bool,
}

/// Holds only the requests that say something about a later call.
#[derive(Clone, Default)]
pub struct Payloads {
    requests: FxHashMap<u64, Request>,
    listed: Vec<u64>,
}

impl Payloads {
    pub fn of(&mut self, function: &Function, words: &[u64], exit: Option<Exit>) -> Moved {
        let status = exit.and_then(|exit| exit.completions().next());
        let (mut moved, receives) = match Arguments::decode(function.class, words) {
            _ if exit.is_some_and(|exit| exit.did_nothing()) => return Moved::default(),
            Arguments::Send { bytes, .. } if function.detail == Detail::Multicast => {
                let messages = exit.map_or(0, |exit| exit.completions().count() as u64);
                let bytes = bytes.saturating_mul(messages);
                (Moved { messages, message_bytes: bytes, ..Moved::bytes(bytes) }, false)
            }
            Arguments::Send { to, bytes } => (Moved::sent(to.peer, bytes), false),
            Arguments::SendReceive { to, bytes, has_status, .. } => {
                (Moved::sent(to.peer, bytes), has_status)
            }
            Arguments::Receive { .. } => (Moved::default(), function.class != Class::Probe),
            Arguments::Handles(_) if function.class == Class::MatchedReceive => {
                (Moved::default(), true)
            }
            Arguments::Handles(differences) => {
                self.listed.clear();
                self.listed.extend(event::handles(differences));
                return self.of_requests(function, exit);
            }
            Arguments::ChangedList { .. } => {
                return self.complete(function, exit, |_, handle| Some(handle as u64));
            }
            Arguments::Collective { sent, received, .. } if function.is_collective() => {
                (Moved::bytes(payload::of_collective(sent, received)), false)
            }
            Arguments::Access { bytes, .. } => {
                (Moved::bytes(payload::of_access(function, bytes, status)), false)
            }
            Arguments::Collective { .. } | Arguments::None => (Moved::default(), false),
        };
        let made = exit.map_or(0, |exit| exit.made);
        if function.is_persistent() {
            let per_start = Some(std::mem::take(&mut moved));
            self.requests.insert(made, Request { per_start, receives });
        } else if function.is_nonblocking() && receives {
            self.requests.insert(made, Request { per_start: None, receives });
        } else if function.is_nonblocking() {
            self.requests.remove(&made);
        } else if let Some(status) = status.filter(|_| receives) {
            moved.bytes = payload::with_receive(function, moved.bytes, &status);
        }
        moved
    }

    /// `handle_at` turns the list and a completion's index into its request.
    fn complete(
        &mut self,
        function: &Function,
        exit: Option<Exit>,
        handle_at: impl Fn(&[u64], usize) -> Option<u64>,
    ) -> Moved {
        let mut bytes = 0;
        let exit = exit.filter(|_| matches!(function.class, Class::Wait | Class::Test));
        for status in exit.into_iter().flat_map(Exit::completions) {
            let Some(handle) = handle_at(&self.listed, status.index) else { continue };
            let Some(&request) = self.requests.get(&handle) else { continue };
            if request.per_start.is_none() {
                self.requests.remove(&handle);
            }
            if request.receives {
                bytes = payload::with_receive(function, bytes, &status);
            }
        }
        Moved::bytes(bytes)
    }

    fn of_requests(&mut self, function: &Function, exit: Option<Exit>) -> Moved {
        let mut all = self.complete(function, exit, |listed, index| listed.get(index).copied());
        for handle in &self.listed {
            match function.class {
                Class::FreeRequest => _ = self.requests.remove(handle),
                Class::Start => {
                    let request = self.requests.get(handle);
                    let moved = request.and_then(|request| request.per_start).unwrap_or_default();
                    all.is_foreign |= request.is_none();
                    all.bytes += moved.bytes;
                    all.messages += moved.messages;
                    all.message_bytes += moved.message_bytes;
                }
                _ => break,
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    use rankscope_rawlog::event::{Completion, Entry, Envelope};

    const PEER: Envelope = Envelope { comm: 1, peer: 1, tag: 0 };
    const RECEIVE: Arguments = Arguments::Receive { from: PEER };
    /// The one request 7, as its difference from 0.
    const SEVEN: Arguments = Arguments::Handles(&[14]);

    /// Bytes and messages of a call that makes or completes the request 7.
    fn call(
        payloads: &mut Payloads,
        name: &str,
        arguments: Arguments,
        status: Option<Completion>,
    ) -> [u64; 2] {
        let (mut entry, mut exit) = (Vec::new(), Exit::words(0, 7).to_vec());
        arguments.encode(Entry::default(), &mut entry);
        exit.extend(status.iter().flat_map(Completion::words));
        let moved =
            payloads.of(Function::named(name).unwrap(), &entry[2..], Exit::from_words(&exit));
        [moved.bytes, moved.messages]
    }

    fn status(bytes: u64) -> Option<Completion> {
        Some(Completion { bytes, ..Completion::default() })
    }

    #[test]
    fn a_receive_counts_where_it_completes_unless_it_was_cancelled() {
        let payloads = &mut Payloads::default();
        assert_eq!(call(payloads, "MPI_Probe", RECEIVE, status(40)), [0, 0]);
        assert_eq!(call(payloads, "MPI_Irecv", RECEIVE, None), [0, 0]);
        assert_eq!(call(payloads, "MPI_Request_get_status", SEVEN, status(40)), [0, 0]);
        assert_eq!(call(payloads, "MPI_Wait", SEVEN, status(40)), [40, 0]);
        assert_eq!(call(payloads, "MPI_Wait", SEVEN, status(40)), [0, 0]);
        call(payloads, "MPI_Irecv", RECEIVE, None);
        let cancelled = status(40).map(|status| Completion { cancelled: true, ..status });
        assert_eq!(call(payloads, "MPI_Wait", SEVEN, cancelled), [0, 0]);
    }

    #[test]
    fn a_persistent_send_counts_at_each_start_until_it_is_freed() {
        let payloads = &mut Payloads::default();
        assert_eq!(
            call(payloads, "MPI_Send_init", Arguments::Send { to: PEER, bytes: 24 }, None),
            [0, 0]
        );
        for _ in 0..2 {
            assert_eq!(call(payloads, "MPI_Start", SEVEN, None), [24, 1]);
            assert_eq!(call(payloads, "MPI_Wait", SEVEN, status(24)), [0, 0]);
        }
        call(payloads, "MPI_Request_free", SEVEN, None);
        assert_eq!(call(payloads, "MPI_Start", SEVEN, None), [0, 0]);
    }

    #[test]
    fn what_goes_out_counts_before_what_comes_in() {
        let payloads = &mut Payloads::default();
        for (sent, counted) in [(8, 8), (0, 40)] {
            let exchange =
                Arguments::SendReceive { to: PEER, bytes: sent, from: PEER, has_status: true };
            assert_eq!(call(payloads, "MPI_Sendrecv", exchange, status(40)), [counted, 1]);
            let gather = Arguments::Collective { comm: 1, root: 0, sent, received: 40 };
            assert_eq!(call(payloads, "MPI_Gather", gather, None), [counted, 0]);
        }
    }

    #[test]
    fn a_read_ends_at_the_end_of_the_file() {
        let read = Arguments::Access { object: 3, target: -2, bytes: 100, group: &[] };
        assert_eq!(call(&mut Payloads::default(), "MPI_File_read", read, status(60)), [60, 0]);
    }
}
