//! The bytes of each of a thread's calls, as the `calls` table would have them.

use rankscope_calls::{Class, Function, Role};
use rankscope_rawlog::event::{self, Arguments, Completion, Exit};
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
    plan: Option<Moved>,
    receives: bool,
}

/// Holds only the requests that say something about a later call.
#[derive(Clone, Default)]
pub struct Payloads {
    requests: FxHashMap<u64, Request>,
    listed: Vec<u64>,
}

fn received(status: Completion) -> u64 {
    if status.cancelled || status.failed { 0 } else { status.bytes }
}

impl Payloads {
    pub fn of(&mut self, function: &Function, words: &[u64], exit: Option<Exit>) -> Moved {
        let status = exit.and_then(|exit| exit.completions().next());
        let (mut moved, receives) = match Arguments::decode(function.class, words) {
            _ if exit.is_some_and(|exit| exit.did_nothing()) => return Moved::default(),
            Arguments::Send { to, bytes } => (Moved::sent(to.peer, bytes), false),
            Arguments::SendReceive { to, bytes, .. } => (Moved::sent(to.peer, bytes), true),
            Arguments::Receive { .. } => (Moved::default(), function.class != Class::Probe),
            Arguments::Handles(_) if function.class == Class::MatchedReceive => {
                (Moved::default(), true)
            }
            Arguments::Handles(differences) => {
                self.listed.clear();
                self.listed.extend(event::handles(differences));
                return self.of_requests(function.class, exit);
            }
            Arguments::ChangedList { .. } if function.class == Class::Peek => {
                return Moved::default();
            }
            Arguments::ChangedList { .. } => {
                let statuses = exit.into_iter().flat_map(Exit::completions);
                return Moved::bytes(
                    statuses.map(|status| self.complete(status.index as u64, status)).sum(),
                );
            }
            Arguments::Collective { sent, received, .. } if function.is_collective() => {
                (Moved::bytes(if sent > 0 { sent } else { received }), false)
            }
            Arguments::Access { bytes, .. } => {
                let status = status.filter(|_| function.has(Role::Status));
                (Moved::bytes(status.map_or(bytes, |it| it.bytes.min(bytes))), false)
            }
            Arguments::Collective { .. } | Arguments::None => (Moved::default(), false),
        };
        let made = exit.map_or(0, |exit| exit.made);
        if function.has(Role::NewPlan) {
            self.requests
                .insert(made, Request { plan: Some(std::mem::take(&mut moved)), receives });
        } else if function.has(Role::NewRequest) && receives {
            self.requests.insert(made, Request { plan: None, receives });
        } else if function.has(Role::NewRequest) {
            self.requests.remove(&made);
        } else if receives && moved.bytes == 0 {
            moved.bytes = status.map_or(0, received);
        }
        moved
    }

    /// Returns the bytes that it received.
    fn complete(&mut self, handle: u64, status: Completion) -> u64 {
        let Some(&request) = self.requests.get(&handle) else { return 0 };
        if request.plan.is_none() {
            self.requests.remove(&handle);
        }
        if request.receives { received(status) } else { 0 }
    }

    fn of_requests(&mut self, class: Class, exit: Option<Exit>) -> Moved {
        let mut all = Moved::default();
        match class {
            Class::Start => {
                all.is_foreign = self.listed.iter().any(|it| !self.requests.contains_key(it));
                for plan in self.listed.iter().filter_map(|it| self.requests.get(it)?.plan) {
                    all.bytes += plan.bytes;
                    all.messages += plan.messages;
                    all.message_bytes += plan.message_bytes;
                }
            }
            Class::Wait | Class::Test => {
                for status in exit.into_iter().flat_map(Exit::completions) {
                    let Some(&handle) = self.listed.get(status.index) else { continue };
                    all.bytes += self.complete(handle, status);
                }
            }
            Class::FreeRequest => self.listed.iter().for_each(|it| _ = self.requests.remove(it)),
            _ => {}
        }
        all
    }
}
