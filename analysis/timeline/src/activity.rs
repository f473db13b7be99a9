//! What a thread is doing.

use rankscope_trace::rows::{DeviceKind, Region};
use rankscope_trace::{Category, Name};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Computation,
    Mpi(Category),
    OpenMpBarrier,
    OpenMpCritical,
    OpenMpTaskwait,
    Device(DeviceKind),
    /// An OpenMP worker between parallel regions, or a stream without work.
    Idle,
    /// The tracer wrote its log.
    Flush,
    Paused,
    /// In an imported state other than running, starting an OpenMP team, or after the thread's end.
    NotRunning,
    /// Before or after the rank's log.
    Unrecorded,
}

impl Activity {
    pub const COUNT: usize = 25;

    /// Each may lie inside those before it, and then hides them.
    pub const ALL: [Self; Self::COUNT] = [
        Self::Unrecorded,
        Self::Idle,
        Self::Computation,
        Self::Paused,
        Self::NotRunning,
        Self::OpenMpBarrier,
        Self::OpenMpTaskwait,
        Self::OpenMpCritical,
        Self::Mpi(Category::Send),
        Self::Mpi(Category::Receive),
        Self::Mpi(Category::SendReceive),
        Self::Mpi(Category::Wait),
        Self::Mpi(Category::Poll),
        Self::Mpi(Category::Collective),
        Self::Mpi(Category::Barrier),
        Self::Mpi(Category::OneSided),
        Self::Mpi(Category::Io),
        Self::Mpi(Category::Lifecycle),
        Self::Mpi(Category::Other),
        Self::Device(DeviceKind::Kernel),
        Self::Device(DeviceKind::Copy),
        Self::Device(DeviceKind::Communication),
        Self::Device(DeviceKind::Launch),
        Self::Device(DeviceKind::Wait),
        Self::Flush,
    ];

    /// Its place in [`Self::ALL`].
    pub(super) fn layer(self) -> usize {
        match self {
            Self::Unrecorded => 0,
            Self::Idle => 1,
            Self::Computation => 2,
            Self::Paused => 3,
            Self::NotRunning => 4,
            Self::OpenMpBarrier => 5,
            Self::OpenMpTaskwait => 6,
            Self::OpenMpCritical => 7,
            Self::Mpi(category) => 8 + category as usize,
            Self::Device(kind) => 19 + kind as usize,
            Self::Flush => 24,
        }
    }

    /// `None` for a region that says nothing of the thread's state, as the user's do.
    pub(super) fn of_region(kind: Name, name: Name) -> Option<Self> {
        match (kind.as_str(), name.as_str()) {
            (Region::OPENMP, Region::PARALLEL) => Some(Self::Computation),
            (Region::OPENMP, Region::BARRIER) => Some(Self::OpenMpBarrier),
            (Region::OPENMP, Region::CRITICAL) => Some(Self::OpenMpCritical),
            (Region::OPENMP, Region::TASKWAIT) => Some(Self::OpenMpTaskwait),
            (Region::TRACER, Region::FLUSH) => Some(Self::Flush),
            (Region::TRACER, Region::PAUSED) => Some(Self::Paused),
            (Region::STATE, _)
            | (Region::OPENMP, Region::FORK)
            | (Region::TRACER, Region::ENDED) => Some(Self::NotRunning),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layers_follow_the_list() {
        assert!(Activity::ALL.map(Activity::layer).into_iter().eq(0..Activity::COUNT));
    }
}
