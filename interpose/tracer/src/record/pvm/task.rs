//! What the process is to PVM: its task ID, contexts and groups, and the tasks that it starts and ends.

use std::sync::{LazyLock, Mutex, MutexGuard};

use rankscope_calls::{Class, Detail, Role};
use rankscope_guest::os::{clock, lock, shielded};
use rankscope_guest::pvm::{Call, Pvm};
use rankscope_job::host;
use rankscope_rawlog::definition::{self, COMM_SELF, COMM_WORLD, Context, Killed, Membership};
use rankscope_rawlog::definition::{Shutdown, Spawned, World};
use rankscope_rawlog::event::{ANY, Completion};
use rustc_hash::{FxHashMap, FxHashSet};

use super::packing::Packing;
use crate::tracer::Tracer;
use crate::{files, samples, survey};

const OWN_MATCHING: &str = "the program takes messages through pvm_recvf or pvm_addmhf, so some may be paired wrongly or not at all";

#[derive(Default)]
pub struct Task {
    tid: Option<i32>,
    /// The functions whose names the log has.
    named: FxHashSet<u16>,
    /// How many numbers it has given to contexts and groups.
    comms: u32,
    contexts: FxHashMap<i32, u32>,
    groups: FxHashMap<Vec<u8>, Membership>,
    spawned: Vec<i32>,
    pub packing: Packing,
    /// What PVM's own last receive or multicast has found.
    pub inner: Option<(Class, Vec<Completion>)>,
}

static TASK: LazyLock<Mutex<Task>> = LazyLock::new(Mutex::default);

/// Only while the thread's cell is borrowed, so that a signal handler never asks too.
pub fn task() -> MutexGuard<'static, Task> {
    lock(&TASK)
}

/// A task need not call `pvm_exit`.
pub fn exiting(tracer: &Tracer) {
    TASK.try_lock().into_iter().for_each(|mut task| task.leave(tracer, clock::ticks()));
}

impl Task {
    pub fn before(&mut self, tracer: &Tracer, call: &Call, id: u16) {
        if self.named.insert(id) {
            tracer.name_function(id);
        }
        self.notice_enrolment(tracer, call.pvm);
        match call.function.detail {
            Detail::KillTasks => {
                let (tid, unix_ns) =
                    (call.int(Role::Dest), clock::nanoseconds(libc::CLOCK_REALTIME));
                let mut gone = tid.map_or_else(|| self.spawned.clone(), |tid| vec![tid]);
                shielded(|| gone.retain(|&tid| call.pvm.has_ended(tid)));
                tracer.define(Killed { tid: tid.unwrap_or(ANY), unix_ns, gone });
            }
            Detail::OwnMatching => tracer.note(OWN_MATCHING),
            _ => {}
        }
    }

    pub fn after(&mut self, tracer: &Tracer, call: &Call, entered: u64, code: i32) {
        self.notice_enrolment(tracer, call.pvm);
        match (call.function.class, call.function.detail) {
            (Class::Finalize, _) => self.leave(tracer, entered),
            _ if code < 0 => {}
            (Class::Collective(_), _) => {
                self.groups.get_mut(call.group()).into_iter().for_each(|own| own.collectives += 1)
            }
            (_, Detail::SpawnTasks) => {
                let tids = Vec::from_iter(call.tids().iter().copied().take(code as usize));
                self.spawned.extend(&tids);
                tracer.define(Spawned { tids });
            }
            (_, Detail::JoinGroup) => {
                let (comm, group) =
                    (self.new_comm(), String::from_utf8_lossy(call.group()).into_owned());
                let (barriers, collectives, has_left) = Default::default();
                let own =
                    Membership { comm, group, instance: code, barriers, collectives, has_left };
                tracer.define(own.clone());
                self.groups.insert(call.group().to_vec(), own);
            }
            (_, Detail::LeaveGroup) => self
                .groups
                .remove(call.group())
                .into_iter()
                .for_each(|own| leave_group(tracer, own)),
            _ => {}
        }
    }

    /// Nearly every function enrols the process, so none stands for the start.
    fn notice_enrolment(&mut self, tracer: &Tracer, pvm: &Pvm) {
        let Some(tid) = pvm.tid().filter(|&tid| self.tid != Some(tid)) else { return };
        self.tid = Some(tid);
        shielded(|| {
            let (cpus, ticks) = (host::cpu_binding(), clock::ticks());
            tracer.define(definition::Task { tid, parent: pvm.parent() });
            tracer.define(World { rank: 0, size: 1, spawned: false, cpus, ticks });
            tracer.define(clock::anchor());
            survey::begin();
            files::start(tracer);
        });
    }

    fn leave(&mut self, tracer: &Tracer, ticks: u64) {
        if self.tid.take().is_some() {
            self.groups.drain().for_each(|(_, own)| leave_group(tracer, own));
            shielded(|| {
                survey::log(tracer);
                tracer.define(Shutdown { ticks });
                samples::flush(tracer);
                tracer.log.beat(None);
            });
        }
    }

    fn new_comm(&mut self) -> u32 {
        self.comms += 1;
        COMM_SELF + self.comms
    }

    pub fn context(&mut self, tracer: &Tracer, context: i32) -> u32 {
        let known =
            if context == 0 { Some(COMM_WORLD) } else { self.contexts.get(&context).copied() };
        known.unwrap_or_else(|| {
            let comm = self.new_comm();
            tracer.define(Context { comm, context });
            *self.contexts.entry(context).or_insert(comm)
        })
    }

    /// The number of a collective's group, and the task's instance in it.
    pub fn membership(&mut self, tracer: &Tracer, call: &Call) -> Option<(u32, i32)> {
        /// So many show that the group has no steady size.
        const MOST_SIZES: usize = 3;
        let own = self.groups.get_mut(call.group())?;
        let is_new = |size: &i32| !own.barriers.contains(size) && own.barriers.len() < MOST_SIZES;
        if let Some(size) = call.int(Role::Length).filter(is_new) {
            own.barriers.push(size);
            tracer.define(own.clone());
        }
        Some((own.comm, own.instance))
    }
}

fn leave_group(tracer: &Tracer, own: Membership) {
    tracer.define(Membership { has_left: true, ..own });
}
