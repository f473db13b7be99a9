//! What differs between the families of MPI libraries.

use rankscope_rawlog::event::{ANY, NOBODY, ROOT};

use crate::elf::find_symbol;

/// A handle of any kind, in any ABI.
pub type Handle = usize;

/// Room for a status of any ABI.
pub type StatusStorage = [u64; 4];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    Mpich,
    /// The standard ABI of MPI 5.
    Standard,
}

pub struct Abi {
    pub family: Family,
    pub status_bytes: usize,
    /// Tag and error follow the source.
    pub status_source_offset: usize,
    pub status_ignore: usize,
    pub in_place: usize,
    /// `MPI_ANY_SOURCE`, `MPI_PROC_NULL` and `MPI_ROOT`.
    special_ranks: [i32; 3],
    any_tag: i32,
    pub err_truncate: i32,
    pub err_in_status: i32,
    pub err_pending: i32,
    /// `MPI_CART`.
    pub cartesian: i32,
    pub comm_world: Handle,
    pub comm_self: Handle,
    pub byte: Handle,
    pub packed: Handle,
    pub request_null: Handle,
    comm_null: Handle,
    group_null: Handle,
    datatype_null: Handle,
}

impl Abi {
    pub fn of(family: Family) -> Option<Self> {
        Some(match family {
            Family::OpenMpi => Self {
                family,
                status_bytes: 24,
                status_source_offset: 0,
                status_ignore: 0,
                in_place: 1,
                special_ranks: [-1, -2, -4],
                any_tag: -1,
                err_truncate: 15,
                err_in_status: 18,
                err_pending: 19,
                cartesian: 1,
                comm_world: find_symbol("ompi_mpi_comm_world")?,
                comm_self: find_symbol("ompi_mpi_comm_self")?,
                byte: find_symbol("ompi_mpi_byte")?,
                packed: find_symbol("ompi_mpi_packed")?,
                request_null: find_symbol("ompi_request_null")?,
                comm_null: find_symbol("ompi_mpi_comm_null")?,
                group_null: find_symbol("ompi_mpi_group_null")?,
                datatype_null: find_symbol("ompi_mpi_datatype_null")?,
            },
            Family::Mpich => Self {
                family,
                status_bytes: 20,
                status_source_offset: 8,
                status_ignore: 1,
                in_place: usize::MAX,
                special_ranks: [-2, -1, -3],
                any_tag: -1,
                err_truncate: 14,
                err_in_status: 17,
                err_pending: 18,
                cartesian: 2,
                comm_world: 0x4400_0000,
                comm_self: 0x4400_0001,
                byte: 0x4c00_010d,
                packed: 0x4c00_010f,
                request_null: 0x2c00_0000,
                comm_null: 0x0400_0000,
                group_null: 0x0800_0000,
                datatype_null: 0x0c00_0000,
            },
            Family::Standard => Self {
                family,
                status_bytes: 32,
                status_source_offset: 0,
                status_ignore: 0,
                in_place: 1,
                special_ranks: [-1, -3, -4],
                any_tag: -2,
                err_truncate: 15,
                err_in_status: 19,
                err_pending: 18,
                cartesian: 211,
                comm_world: 0x101,
                comm_self: 0x102,
                byte: 0x247,
                packed: 0x207,
                request_null: 0x180,
                comm_null: 0x100,
                group_null: 0x108,
                datatype_null: 0x200,
            },
        })
    }

    /// `MPI_GRAPH`, which MPICH alone numbers before `MPI_CART`.
    pub fn graph(&self) -> i32 {
        if self.family == Family::Mpich { self.cartesian - 1 } else { self.cartesian + 1 }
    }

    pub fn proc_null(&self) -> i32 {
        self.special_ranks[1]
    }

    pub fn errors_return(&self) -> Option<Handle> {
        match self.family {
            Family::OpenMpi => find_symbol("ompi_mpi_errors_return"),
            Family::Mpich => Some(0x5400_0001),
            Family::Standard => Some(0x143),
        }
    }

    /// MPICH's handles are `int`s, apart from files; the others' are pointers.
    #[inline(always)]
    pub fn has_int_handles(&self) -> bool {
        self.family == Family::Mpich
    }

    /// The upper half of a word that carries an `int` is garbage.
    #[inline(always)]
    pub fn handle(&self, word: usize) -> Handle {
        if self.has_int_handles() { word as u32 as usize } else { word }
    }

    #[inline(always)]
    pub fn rank(&self, rank: i32) -> i32 {
        match rank {
            0.. => rank,
            _ if rank == self.special_ranks[0] => ANY,
            _ if rank == self.special_ranks[2] => ROOT,
            _ => NOBODY,
        }
    }

    #[inline(always)]
    pub fn tag(&self, tag: i32) -> i32 {
        if tag == self.any_tag { ANY } else { tag }
    }

    /// Asking about an invalid handle would raise an error that the program did not cause.
    fn is_plausible(&self, handle: Handle, null: Handle) -> bool {
        const MPICH_OBJECT_KIND: usize = 0x3c00_0000;
        match self.family {
            Family::Mpich => handle & MPICH_OBJECT_KIND == null && handle >> 30 != 0,
            Family::OpenMpi | Family::Standard => handle != null && handle >= 0x100,
        }
    }

    pub fn is_comm(&self, handle: Handle) -> bool {
        self.is_plausible(handle, self.comm_null)
    }

    pub fn is_group(&self, handle: Handle) -> bool {
        self.is_plausible(handle, self.group_null)
    }

    pub fn is_datatype(&self, handle: Handle) -> bool {
        self.is_plausible(handle, self.datatype_null)
    }
}
