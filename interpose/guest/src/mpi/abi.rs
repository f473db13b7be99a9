//! What differs between the families of MPI libraries.

use rankscope_calls::Resource;
use rankscope_calls::predefined::OPERATORS;
use rankscope_rawlog::event::{ANY, NOBODY, ROOT};

use crate::elf::find_symbol;

/// A handle of any kind, in any ABI.
pub type Handle = usize;

/// Room for a status of any ABI.
pub type StatusStorage = [u64; 4];

/// `MPI_UNDEFINED`, in every ABI.
pub const UNDEFINED: i32 = -32766;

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
    any_source: i32,
    pub proc_null: i32,
    root: i32,
    pub any_tag: i32,
    pub err_truncate: i32,
    pub err_in_status: i32,
    pub err_pending: i32,
    /// `MPI_CART` and `MPI_GRAPH`.
    pub cartesian: i32,
    pub graph: i32,
    pub comm_world: Handle,
    pub comm_self: Handle,
    pub byte: Handle,
    pub packed: Handle,
    pub double: Option<Handle>,
    pub errors_return: Option<Handle>,
    pub request_null: Handle,
    pub group_empty: Option<Handle>,
    pub message_no_proc: Option<Handle>,
    pub lock_exclusive: i32,
    pub no_succeed: i32,
    /// The key of the attribute.
    pub tag_ub: i32,
    /// As in [`OPERATORS`].
    pub operators: [Option<Handle>; OPERATORS.len()],
    operator_null: Option<Handle>,
    window_null: Option<Handle>,
    file_null: Option<Handle>,
    comm_null: Handle,
    group_null: Handle,
    datatype_null: Handle,
}

impl Abi {
    /// Each fact has a column for Open MPI, for MPICH and for the standard ABI.
    pub fn of(family: Family) -> Option<Self> {
        let column = family as usize;
        let handle = |symbol: &str, mpich, standard| match family {
            Family::OpenMpi => find_symbol(symbol),
            Family::Mpich => Some(mpich),
            Family::Standard => Some(standard),
        };
        let operator = |place: usize| {
            const STANDARD: [Handle; OPERATORS.len()] = [
                0x23, 0x22, 0x21, 0x24, 0x30, 0x28, 0x31, 0x29, 0x32, 0x2a, 0x38, 0x39, 0x3c, 0x3d,
            ];
            let symbol = OPERATORS[place].replace("MPI_", "ompi_mpi_op_").to_lowercase();
            handle(&symbol, 0x5800_0001 + place, STANDARD[place])
        };
        Some(Self {
            family,
            status_bytes: [24, 20, 32][column],
            status_source_offset: [0, 8, 0][column],
            status_ignore: [0, 1, 0][column],
            in_place: [1, usize::MAX, 1][column],
            any_source: [-1, -2, -1][column],
            proc_null: [-2, -1, -3][column],
            root: [-4, -3, -4][column],
            any_tag: [-1, -1, -2][column],
            err_truncate: [15, 14, 15][column],
            err_in_status: [18, 17, 19][column],
            err_pending: [19, 18, 18][column],
            cartesian: [1, 2, 211][column],
            graph: [2, 1, 212][column],
            comm_world: handle("ompi_mpi_comm_world", 0x4400_0000, 0x101)?,
            comm_self: handle("ompi_mpi_comm_self", 0x4400_0001, 0x102)?,
            byte: handle("ompi_mpi_byte", 0x4c00_010d, 0x247)?,
            packed: handle("ompi_mpi_packed", 0x4c00_010f, 0x207)?,
            double: handle("ompi_mpi_double", 0x4c00_080b, 0x214),
            errors_return: handle("ompi_mpi_errors_return", 0x5400_0001, 0x143),
            request_null: handle("ompi_request_null", 0x2c00_0000, 0x180)?,
            group_empty: handle("ompi_mpi_group_empty", 0x4800_0000, 0x109),
            message_no_proc: handle("ompi_message_no_proc", 0x6c00_0000, 0x129),
            lock_exclusive: [1, 234, 301][column],
            no_succeed: [16, 16384, 16384][column],
            tag_ub: [0, 0x6440_0001, 501][column],
            operators: std::array::from_fn(operator),
            operator_null: handle("ompi_mpi_op_null", 0x1800_0000, 0x20),
            window_null: handle("ompi_mpi_win_null", 0x2000_0000, 0x110),
            file_null: handle("ompi_mpi_file_null", 0, 0x118),
            comm_null: handle("ompi_mpi_comm_null", 0x0400_0000, 0x100)?,
            group_null: handle("ompi_mpi_group_null", 0x0800_0000, 0x108)?,
            datatype_null: handle("ompi_mpi_datatype_null", 0x0c00_0000, 0x200)?,
        })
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
            _ if rank == self.any_source => ANY,
            _ if rank == self.root => ROOT,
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

    /// False for the null handle, and for bits that no such handle can have.
    pub fn may_be(&self, resource: Resource, handle: Handle) -> bool {
        let null = match resource {
            Resource::Communicator => Some(self.comm_null),
            Resource::Datatype => Some(self.datatype_null),
            Resource::Group => Some(self.group_null),
            Resource::Operator => self.operator_null,
            Resource::Window => self.window_null,
            Resource::File => return handle != 0 && Some(handle) != self.file_null,
            _ => None,
        };
        self.operators.contains(&Some(handle)) && resource == Resource::Operator
            || null.is_none_or(|null| self.is_plausible(handle, null))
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
