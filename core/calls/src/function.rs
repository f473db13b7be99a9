//! A row of the table, and all that follows from it.

use crate::{Category, Class, Detail, Flow, ObjectKind, Origin, Resource, Role};

const ROLES: usize = Role::Statuses as usize + 1;

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub class: Class,
    pub detail: Detail,
    /// There is also a `_c` form with 64-bit counts, which is recorded under this name.
    pub has_large_count: bool,
    /// How many parameters the table lists. With a plain entry, that is all of them.
    pub roles: usize,
    /// Each role's position plus one, or 0.
    positions: [u8; ROLES],
}

impl Function {
    pub(crate) const fn new(
        name: &'static str,
        has_large_count: bool,
        class: Class,
        parameters: &[Role],
    ) -> Self {
        let mut positions = [0; ROLES];
        let mut at = 0;
        while at < parameters.len() {
            positions[parameters[at] as usize] = at as u8 + 1;
            at += 1;
        }
        let detail = Detail::Plain;
        Self { name, class, detail, has_large_count, roles: parameters.len(), positions }
    }

    pub(crate) const fn with(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    #[inline(always)]
    pub const fn position(&self, role: Role) -> Option<usize> {
        (self.positions[role as usize] as usize).checked_sub(1)
    }

    #[inline(always)]
    pub const fn has(&self, role: Role) -> bool {
        self.positions[role as usize] != 0
    }

    /// Off unless asked for.
    pub fn is_trivial(&self) -> bool {
        matches!(self.class, Class::Query | Class::Clock)
    }

    /// Returns at once, and may have found nothing.
    #[inline(always)]
    pub fn is_poll(&self) -> bool {
        matches!(self.class, Class::Test | Class::Peek)
            || self.has(Role::Flag)
            || matches!(self.detail, Detail::Tentative)
    }

    /// Gives the status of each request that it finds complete.
    #[inline(always)]
    pub fn reports_on_requests(&self) -> bool {
        matches!(self.class, Class::Wait | Class::Test | Class::Peek)
            && !matches!(self.detail, Detail::Partition)
    }

    /// Open MPI 4 has it as `MPIX_…`, which is recorded under this name.
    pub fn was_extension(&self) -> bool {
        self.flow().is_some() && self.is_persistent()
    }

    /// Sends, receives, or handles their requests.
    pub fn is_point_to_point(&self) -> bool {
        use Class::*;
        let transfers = matches!(
            self.class,
            Send(_) | Receive | PartitionedReceive | SendReceive | Probe | MatchedReceive
        );
        transfers || matches!(self.class, Start | Wait | Test | Cancel | FreeRequest)
    }

    /// Its entry follows from a few scalar arguments, or from one request: the tracer's fast path.
    pub fn has_plain_entry(&self) -> bool {
        use Class::*;
        match self.class {
            _ if self.is_persistent() => false,
            Send(_) | Receive | SendReceive | Collective(Flow::Barrier) => true,
            Start | Wait => !self.has(Role::Length),
            Collective(_) => self.has(Role::Count),
            _ => false,
        }
    }

    /// It starts or completes every request of a list: the other fast path.
    #[inline(always)]
    pub fn takes_whole_list(&self) -> bool {
        matches!(self.class, Class::Start | Class::Wait)
            && self.has(Role::Length)
            && !self.takes_any()
    }

    /// Returns a request for what it has begun.
    #[inline(always)]
    pub fn is_nonblocking(&self) -> bool {
        self.has(Role::NewRequest)
    }

    /// Only makes a persistent request, which `MPI_Start` begins.
    #[inline(always)]
    pub fn is_persistent(&self) -> bool {
        self.has(Role::NewPersistent)
    }

    #[inline(always)]
    pub fn is_blocking(&self) -> bool {
        !self.is_nonblocking() && !self.is_persistent()
    }

    /// `MPI_Init` or `MPI_Finalize`, and not a session's.
    pub fn is_of_world(&self) -> bool {
        matches!(self.class, Class::Init | Class::Finalize) && self.roles == 0 && !self.is_of_pvm()
    }

    /// `MPI_Finalize` itself.
    pub fn ends_world(&self) -> bool {
        self.class == Class::Finalize && self.is_of_world()
    }

    /// One request of its list is enough for it.
    #[inline(always)]
    pub fn takes_any(&self) -> bool {
        matches!(self.detail, Detail::AnyOf | Detail::SomeOf)
    }

    /// A probe that takes its message away from other receives.
    pub fn is_matched_probe(&self) -> bool {
        self.class == Class::Probe && self.has(Role::New)
    }

    #[inline(always)]
    pub fn flow(&self) -> Option<Flow> {
        if let Class::Collective(flow) = self.class { Some(flow) } else { None }
    }

    /// A collective with a count for each member.
    #[inline]
    pub fn has_varying_counts(&self) -> bool {
        self.has(Role::SendCounts) || self.has(Role::RecvCounts)
    }

    /// No member returns before all have entered, whatever the algorithm, unless its count is 0.
    #[inline]
    pub fn synchronises(&self) -> bool {
        use Flow::*;
        let needs_all = matches!(self.flow(), Some(Barrier | Allreduce | Allgather | Alltoall));
        needs_all && self.is_blocking() && !self.has_varying_counts()
    }

    pub fn is_of_pvm(&self) -> bool {
        self.name.starts_with("pvm_")
    }

    /// Its name without `MPI_` or `pvm_`.
    pub fn short_name(&self) -> &'static str {
        &self.name["MPI_".len()..]
    }

    pub fn category(&self) -> Category {
        use Class::*;
        match self.class {
            _ if self.is_poll() => Category::Poll,
            Init | Finalize | Abort => Category::Lifecycle,
            Send(_) | Start => Category::Send,
            Receive | PartitionedReceive | MatchedReceive | Probe => Category::Receive,
            SendReceive => Category::SendReceive,
            Wait => Category::Wait,
            Collective(Flow::Barrier) => Category::Barrier,
            Collective(_) => Category::Collective,
            NewObject(kind) | FreeObject(kind) | Access(kind) => match kind {
                ObjectKind::File => Category::Io,
                ObjectKind::Window => Category::OneSided,
            },
            _ => Category::Other,
        }
    }

    /// A call of MPI-IO.
    #[inline(always)]
    pub fn is_on_files(&self) -> bool {
        use {Class::*, ObjectKind::File};
        matches!(self.class, NewObject(File) | FreeObject(File) | Access(File))
    }

    /// Counts as the next collective on its communicator.
    pub fn is_collective(&self) -> bool {
        use Origin::*;
        let by_all = matches!(self.class, Class::NewComm(Copy | Split | Spawn | Accept | Connect));
        by_all || matches!(self.class, Class::Collective(_) | Class::NewObject(_))
    }

    /// All who have the window, the file or the communicator must call it, in the same order.
    pub fn is_joint(&self) -> bool {
        matches!(self.detail, Detail::Fence | Detail::CollectiveIo | Detail::Joint)
            || matches!(self.class, Class::FreeObject(_) | Class::FreeComm)
    }

    /// Leaving it out of a log unmarked would make a window's epochs or a file's collectives seem wrong.
    #[inline(always)]
    pub fn orders_objects(&self) -> bool {
        self.is_joint() || self.class == Class::Access(ObjectKind::Window) && !self.is_one_sided()
    }

    /// Reads or writes a window's memory.
    #[inline(always)]
    pub fn is_one_sided(&self) -> bool {
        self.has(Role::TargetType)
    }

    /// What it makes, commits or frees.
    #[inline(always)]
    pub fn resource(&self) -> Option<Resource> {
        use {Class::*, ObjectKind::*};
        Some(match (self.class, self.detail) {
            (NewComm(_) | FreeComm, _) => Resource::Communicator,
            (NewObject(Window) | FreeObject(Window), _) => Resource::Window,
            (NewObject(File) | FreeObject(File), _) => Resource::File,
            (FreeType, _) | (_, Detail::Datatype | Detail::RevealsTypes) => Resource::Datatype,
            (_, Detail::UserOperator) => Resource::Operator,
            (_, Detail::ProcessGroup) => Resource::Group,
            (_, Detail::Info) => Resource::Info,
            (_, Detail::ErrorHandler) => Resource::ErrorHandler,
            (_, Detail::Keyval) => Resource::Keyval,
            _ if self.is_persistent() || self.class == FreeRequest => Resource::Request,
            _ => return None,
        })
    }

    /// It may be called only while MPI or a session is up.
    pub fn needs_mpi(&self) -> bool {
        !matches!(self.class, Class::Init | Class::Abort | Class::Pcontrol | Class::Clock)
            && !matches!(self.detail, Detail::Anytime | Detail::Info | Detail::ErrorHandler)
    }

    /// A collective that is there for its data.
    pub fn moves_data(&self) -> bool {
        matches!(self.class, Class::Collective(flow) if flow != Flow::Barrier)
    }

    /// Leaving it out of a log would shift the matching of what follows.
    pub fn affects_matching(&self) -> bool {
        let handles_requests = self.reports_on_requests() || self.has(Role::NewRequest);
        self.is_point_to_point() || self.is_collective() || handles_requests
    }
}
