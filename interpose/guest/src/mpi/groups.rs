//! Who is in a communicator, as far as MPI tells without a message.
#![allow(unsafe_code)]

use super::abi::Handle;
use super::pmpi::ask;
use crate::call;

/// A reference of our own to one of MPI's groups. It must be dropped before MPI shuts down.
pub struct Group(Handle);

impl Group {
    pub fn of_comm(comm: Handle) -> Option<Self> {
        ask!(Handle, PMPI_Comm_group(comm)).map(Self)
    }

    /// All ranks.
    pub fn of_session(session: Handle) -> Option<Self> {
        ask!(Handle, PMPI_Group_from_session_pset(session, c"mpi://WORLD".as_ptr())).map(Self)
    }

    pub fn of_window(window: Handle) -> Option<Self> {
        ask!(Handle, PMPI_Win_get_group(window)).map(Self)
    }

    pub fn handle(&self) -> Handle {
        self.0
    }

    pub fn membership(&self) -> Membership {
        let rank = ask!(u32, PMPI_Group_rank(self.0)).unwrap_or(0);
        Membership { rank, size: Self::size_of(self.0), remote_size: 0 }
    }

    pub fn size_of(group: Handle) -> u32 {
        ask!(u32, PMPI_Group_size(group)).unwrap_or(0)
    }

    /// The rank in this group of each member of another; negative for those that it lacks.
    pub fn ranks_of(&self, other: Handle) -> Vec<i32> {
        let theirs = Vec::from_iter(0..Self::size_of(other).cast_signed());
        let mut ours = vec![-1; theirs.len()];
        let (from, to) = (theirs.as_ptr(), ours.as_mut_ptr());
        // SAFETY: both arrays have the length that is passed.
        unsafe { call!(PMPI_Group_translate_ranks(other, theirs.len(), from, self.0, to)) };
        ours
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: the reference is ours, and is not used again.
        unsafe { call!(PMPI_Group_free(&raw mut self.0)) };
    }
}

/// Where this process stands in a communicator.
#[derive(Clone, Copy, Default)]
pub struct Membership {
    pub rank: u32,
    pub size: u32,
    /// 0 unless it is an intercommunicator.
    pub remote_size: u32,
}

impl Membership {
    #[inline]
    pub fn is_inter(self) -> bool {
        self.remote_size > 0
    }

    /// How many ranks its calls can name.
    #[inline]
    pub fn peers(self) -> u32 {
        if self.is_inter() { self.remote_size } else { self.size }
    }
}

pub struct CommGroups {
    pub membership: Membership,
    pub local: Group,
    pub remote: Option<Group>,
}

impl CommGroups {
    /// A communicator from `MPI_Comm_idup` must not be asked before its request is complete.
    pub fn of(comm: Handle) -> Option<Self> {
        let local = Group::of_comm(comm)?;
        let is_inter = ask!(i32, PMPI_Comm_test_inter(comm)).is_some_and(|flag| flag != 0);
        let remote = if is_inter { ask!(Handle, PMPI_Comm_remote_group(comm)) } else { None };
        let membership =
            Membership { remote_size: remote.map_or(0, Group::size_of), ..local.membership() };
        Some(Self { membership, local, remote: remote.map(Group) })
    }
}
