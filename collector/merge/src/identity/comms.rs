//! Recognises one communicator on all of its members, from local facts alone: its parent, its
//! members, its tag, and how many with all of those the same came before it.

use std::ops::Range;
use std::sync::Arc;

use rankscope_calls::{ObjectKind, Origin};
use rankscope_rawlog::{definition, event};
use rankscope_trace::Rank;
use rankscope_trace::rows::{ANY, Members, Object};
use rustc_hash::FxHashMap;

use super::bridges::{Bridges, End};
use super::groups::{Group, Groups};
use super::numbered::Numbered;
use crate::clock::Clocks;
use crate::logs::{Aliases, ProcessLog};
use crate::ranks::Numbering;

/// A communicator as one process sees it.
#[derive(Clone)]
pub struct Comm {
    pub id: u32,
    local: Group,
    remote: Option<Group>,
    /// Under PVM.
    aliases: Option<Aliases>,
}

impl Comm {
    /// Ranks in an intercommunicator name the remote group.
    #[inline]
    pub fn peer(&self, rank: i32) -> Option<Rank> {
        let rank = self.aliases.as_ref().map_or(Some(&rank), |positions| positions.get(&rank))?;
        self.remote.as_ref().unwrap_or(&self.local).world_rank(*rank)
    }

    /// The same for a column that also holds the wildcard.
    #[inline]
    pub fn peer_or_any(&self, rank: i32) -> Option<i32> {
        if rank == event::ANY { Some(ANY) } else { Some(self.peer(rank)?.0.cast_signed()) }
    }

    /// A valid rank, but of a process outside the trace.
    pub fn is_outsider(&self, rank: i32) -> bool {
        usize::try_from(rank).is_ok_and(|rank| rank < self.size() || self.aliases.is_some())
            && self.peer(rank).is_none()
    }

    /// Whether a peer may be a process outside the trace.
    pub fn has_outsiders(&self) -> bool {
        let peers = self.remote.as_ref().unwrap_or(&self.local);
        (0..peers.len() as i32).any(|rank| peers.world_rank(rank).is_none())
    }

    /// Of the group that its peers are in.
    pub fn size(&self) -> usize {
        self.remote.as_ref().unwrap_or(&self.local).len()
    }

    pub fn is_inter(&self) -> bool {
        self.remote.is_some()
    }
}

/// What one process's numbers stand for.
#[derive(Default)]
pub struct LocalHandles {
    pub comms: Numbered<Comm>,
    /// A window's or file's number in the trace, and the local number of its communicator.
    pub objects: FxHashMap<u32, (u32, u32)>,
}

pub struct Communicators {
    /// By rank.
    pub local: Vec<Arc<LocalHandles>>,
    pub members: Vec<Members>,
    pub objects: Vec<Object>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Lineage {
    origin: Origin,
    parent: Option<u32>,
    /// The two groups in either order, so that both sides of an intercommunicator agree.
    groups: (u32, Option<u32>),
    tag: u64,
}

struct Member<'a> {
    rank: usize,
    log: &'a ProcessLog,
    world: Range<u32>,
    resolved: usize,
    made_before: FxHashMap<Lineage, u32>,
    ends_before: FxHashMap<(u32, Origin), u32>,
}

#[derive(Default)]
struct Resolver {
    groups: Groups,
    bridges: Bridges,
    ids: FxHashMap<(Lineage, u32), u32>,
    members: Vec<Members>,
}

impl Communicators {
    pub fn resolve(numbering: &Numbering, clocks: &Clocks) -> Self {
        let mut local: Vec<_> = numbering.logs.iter().map(|_| LocalHandles::default()).collect();
        let member = |(rank, log)| Member {
            rank,
            log,
            world: numbering.world_of(rank),
            resolved: 0,
            made_before: FxHashMap::default(),
            ends_before: FxHashMap::default(),
        };
        let mut waiting: Vec<_> = numbering.traced().map(member).collect();
        let mut resolver = Resolver::default();
        // Each process gets as far as its next bridge, whose other end may be behind a bridge too.
        loop {
            waiting.retain_mut(|member| {
                resolver.advance(member, &mut local[member.rank].comms, clocks).is_none()
            });
            if !resolver.bridges.pair_up(&mut resolver.groups) {
                break;
            }
        }
        let objects = number_objects(numbering, &mut local);
        Self {
            local: local.into_iter().map(Arc::new).collect(),
            members: resolver.members,
            objects,
        }
    }
}

impl Resolver {
    /// `None` if it stopped at a bridge.
    fn advance(
        &mut self,
        member: &mut Member,
        comms: &mut Numbered<Comm>,
        clocks: &Clocks,
    ) -> Option<()> {
        while let Some(defined) = member.log.defined.comms.get(member.resolved) {
            let parent = comms.get(&defined.parent);
            let across = |bridge| comms.get(&bridge)?.remote.clone();
            let mut resolve = |runs| self.groups.resolve(runs, &member.world, across);
            let groups = match defined.origin {
                Origin::Copy => parent.map(|parent| (parent.local.clone(), parent.remote.clone())),
                origin if origin.is_bridge() => {
                    let local = resolve(&defined.local);
                    Some((local.clone(), Some(self.cross_bridge(member, defined, local, clocks)?)))
                }
                _ if defined.remote.is_empty() => Some((resolve(&defined.local), None)),
                _ => Some((resolve(&defined.local), Some(resolve(&defined.remote)))),
            };
            if let Some((local, remote)) = groups {
                let parent = parent.map(|parent| parent.id);
                let id = self.identify(member, defined, parent, &local, remote.as_ref());
                let aliases = member.log.defined.task.aliases.get(&defined.id).cloned();
                comms.insert(defined.id, Comm { id, local, remote, aliases });
            }
            member.resolved += 1;
        }
        Some(())
    }

    fn cross_bridge(
        &mut self,
        member: &mut Member,
        defined: &definition::Comm,
        local: Group,
        clocks: &Clocks,
    ) -> Option<Group> {
        let (origin, host) = (defined.origin, clocks.host_of(member.rank));
        let before = member.ends_before.entry((local.id, origin)).or_default();
        let key = (local.id, origin as u8, *before);
        let remote_size = defined.remote.iter().map(|run| run.count as usize).sum();
        let clock = &clocks.hosts[host];
        let during_ns = [defined.entered, defined.returned].map(|ticks| clock.wall_ns(ticks));
        let end = End { origin, local, remote_size, port: defined.tag, host, during_ns };
        self.bridges.far_group(key, end).inspect(|_| *before += 1)
    }

    fn identify(
        &mut self,
        member: &mut Member,
        defined: &definition::Comm,
        parent: Option<u32>,
        local: &Group,
        remote: Option<&Group>,
    ) -> u32 {
        let (first, second) = match remote {
            Some(remote) if remote.id < local.id => (remote, Some(local)),
            _ => (local, remote),
        };
        let groups = (first.id, second.map(|group| group.id));
        let (origin, parent, tag) = match defined.origin {
            origin if origin.is_bridge() => (Origin::Join, None, 0),
            Origin::Assembled => (Origin::Assembled, None, defined.tag),
            origin => (origin, parent, defined.tag),
        };
        let lineage = Lineage { origin, parent, groups, tag };
        let before = member.made_before.entry(lineage).or_default();
        let (key, next) = ((lineage, *before), self.ids.len() as u32);
        *before += 1;
        *self.ids.entry(key).or_insert_with(|| {
            let created_by = defined.created_by.as_str().into();
            for (side, group) in (0..).zip([Some(first), second].into_iter().flatten()) {
                let template =
                    Members { comm: next, created_by, parent, side, ..Members::default() };
                self.members.extend(group.rows(template));
            }
            next
        })
    }
}

/// Windows and files are made collectively, so the k-th on a communicator is the same everywhere.
fn number_objects(numbering: &Numbering, local: &mut [LocalHandles]) -> Vec<Object> {
    let (mut ids, mut rows) = (FxHashMap::default(), Vec::new());
    for (rank, log) in numbering.traced() {
        let (handles, mut made_before) = (&mut local[rank], FxHashMap::<u32, u32>::default());
        for object in &log.defined.objects {
            let Some(comm) = handles.comms.get(&object.comm).map(|comm| comm.id) else { continue };
            let before = made_before.entry(comm).or_default();
            let id = *ids.entry((comm, *before)).or_insert_with(|| {
                let (kind, name) = match object.kind {
                    ObjectKind::Window => ("window".into(), None),
                    ObjectKind::File => ("file".into(), Some(object.name.as_str().into())),
                };
                rows.push(Object { object: rows.len() as u32, kind, comm, name, site: None });
                rows.len() as u32 - 1
            });
            *before += 1;
            handles.objects.insert(object.id, (id, object.comm));
        }
    }
    rows
}
