//! The questions that the tracer asks the MPI library. Only `private_copy` communicates.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ops::Range;

use rankscope_rawlog::definition::ThreadLevel;

use super::abi::{Abi, Family, Handle};
use super::ignored_statuses::IgnoredStatuses;
use super::pmpi::ask;
use crate::call;
use crate::elf::find_symbol;

pub struct Mpi {
    pub abi: Abi,
    pub version: String,
    /// Whatever its ABI.
    pub is_of_mpich: bool,
    pub ignored_statuses: IgnoredStatuses,
}

pub fn is_loaded() -> bool {
    find_symbol("PMPI_Init").is_some()
}

pub fn was_initialised() -> bool {
    ask!(i32, PMPI_Initialized()).is_some_and(|flag| flag != 0)
}

fn library_version() -> String {
    // MPICH's limit is the largest, at 8,192 bytes.
    let mut text = vec![0u8; 1 << 15];
    ask!(i32, PMPI_Get_library_version(text.as_mut_ptr()));
    let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
    let first_part = text.trim().split(['\n', ',']).next().unwrap_or_default();
    first_part.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Mpi {
    /// Such as `MPICH 4.0.2`.
    pub fn name(&self) -> String {
        self.version.replace(" Version:", "")
    }

    pub fn detect() -> Result<Self, String> {
        let version = library_version();
        let mut abi_major = -1;
        ask!(i32, PMPI_Abi_get_version(&raw mut abi_major));
        let mpich_family = ["MPICH", "Intel(R) MPI", "MVAPICH", "ParaStation"];
        let is_of_mpich = mpich_family.iter().any(|name| version.contains(name));
        let family = match abi_major {
            1 => Some(Family::Standard),
            2.. => None,
            _ if find_symbol("ompi_mpi_comm_world").is_some() => Some(Family::OpenMpi),
            _ => is_of_mpich.then_some(Family::Mpich),
        };
        let abi = family.and_then(Abi::of).ok_or_else(|| {
            format!("the MPI library ({version:?}) is not Open MPI, nor of the MPICH family, nor of the standard ABI")
        })?;
        let mut standard = [0, 0];
        standard[1] = ask!(i32, PMPI_Get_version(&raw mut standard[0])).unwrap_or(0);
        let ignored_statuses = IgnoredStatuses::of(&version, is_of_mpich, standard);
        Ok(Self { abi, version, is_of_mpich, ignored_statuses })
    }

    /// For an instrumented program without MPI. No call is ever read with this ABI.
    pub fn absent() -> Result<Self, String> {
        let abi = Abi::of(Family::Standard).ok_or("an internal error")?;
        let ignored_statuses = IgnoredStatuses::ChangeNothing;
        Ok(Self { abi, version: String::new(), is_of_mpich: false, ignored_statuses })
    }

    pub fn is_linked(&self) -> bool {
        !self.version.is_empty() || self.abi.family != Family::Standard
    }

    /// A copy on which errors are returned. Plain tracing needs none.
    pub fn private_copy(&self, comm: Handle) -> Option<Handle> {
        let copy = ask!(Handle, PMPI_Comm_dup(comm))?;
        // SAFETY: the copy is ours, and the handler is predefined.
        unsafe { call!(PMPI_Comm_set_errhandler(copy, self.abi.errors_return?)) }?;
        Some(copy)
    }

    /// The distance between elements, and the offsets that one element's data lies between.
    pub fn type_extents(&self, datatype: Handle) -> Option<(isize, Range<isize>)> {
        let mut start = 0;
        let extent = ask!(isize, PMPI_Type_get_extent(datatype, &raw mut start))?;
        let length = ask!(isize, PMPI_Type_get_true_extent(datatype, &raw mut start))?;
        Some((extent, start..start.checked_add(length)?))
    }

    /// A byte for each of those offsets, which is 0 in the gaps. Unpacking ones finds them without
    /// decoding any of the ways to build a datatype.
    pub fn footprint(&self, datatype: Handle, comm: Handle) -> Option<Vec<u8>> {
        let (size, (_, span)) = (self.type_size(datatype)?, self.type_extents(datatype)?);
        let ones = vec![1u8; size as usize];
        let mut element = vec![0u8; span.len()];
        let mut taken = 0;
        let position = &raw mut taken;
        let origin = element.as_mut_ptr().wrapping_offset(span.start.wrapping_neg());
        // SAFETY: the input is one element's data, and all of its offsets lie in `element`.
        unsafe { call!(PMPI_Unpack(ones.as_ptr(), size, position, origin, 1, datatype, comm)) }?;
        Some(element)
    }

    pub fn type_size(&self, datatype: Handle) -> Option<u64> {
        self.abi.is_datatype(datatype).then_some(())?;
        ask!(i64, PMPI_Type_size_x(datatype))?.try_into().ok()
    }

    /// Whether the world model is up. It may be asked at any time.
    pub fn is_up(&self) -> bool {
        was_initialised() && !self.was_finalised()
    }

    pub fn was_finalised(&self) -> bool {
        ask!(i32, PMPI_Finalized()).is_some_and(|flag| flag != 0)
    }

    pub fn thread_level(&self) -> Option<ThreadLevel> {
        // The standard ABI counts in steps of 1,024.
        Some(match ask!(i32, PMPI_Query_thread())? {
            0 => ThreadLevel::Single,
            1 | 1024 => ThreadLevel::Funneled,
            2 | 2048 => ThreadLevel::Serialized,
            _ => ThreadLevel::Multiple,
        })
    }

    pub fn greatest_tag(&self) -> Option<i32> {
        let mut value: *const i32 = std::ptr::null();
        ask!(i32, PMPI_Comm_get_attr(self.abi.comm_world, self.abi.tag_ub, &raw mut value))?;
        // SAFETY: it is still null, or points to the attribute's `int`.
        unsafe { value.as_ref() }.copied()
    }

    pub fn error_class(&self, code: i32) -> i32 {
        ask!(i32, PMPI_Error_class(code)).unwrap_or(code)
    }

    pub fn parent(&self) -> Option<Handle> {
        ask!(Handle, PMPI_Comm_get_parent()).filter(|&comm| self.abi.is_comm(comm))
    }

    /// The sources and the destinations of a neighbourhood collective, in the order of its blocks.
    pub fn neighbours(&self, comm: Handle, rank: u32) -> Option<(Vec<i32>, Vec<i32>)> {
        let (sources, destinations) = match ask!(i32, PMPI_Topo_test(comm))? {
            ..0 => return None,
            topology if topology == self.abi.cartesian => {
                let mut both = Vec::new();
                for dimension in 0..ask!(i32, PMPI_Cartdim_get(comm))? {
                    let mut below = 0;
                    let above = ask!(i32, PMPI_Cart_shift(comm, dimension, 1, &raw mut below))?;
                    both.extend([below, above]);
                }
                (both.clone(), both)
            }
            topology if topology == self.abi.graph => {
                let count = ask!(u32, PMPI_Graph_neighbors_count(comm, rank))? as usize;
                let mut both = vec![0; count];
                // SAFETY: the array has the length that is passed.
                unsafe { call!(PMPI_Graph_neighbors(comm, rank, count, both.as_mut_ptr())) }?;
                (both.clone(), both)
            }
            _ => {
                let (mut ins, mut outs) = (0u32, 0u32);
                ask!(i32, PMPI_Dist_graph_neighbors_count(comm, &raw mut ins, &raw mut outs))?;
                let mut lists = [ins, ins, outs, outs].map(|length| vec![0; length as usize]);
                let [from, in_weights, to, out_weights] = lists.each_mut().map(Vec::as_mut_ptr);
                // SAFETY: each array has the length that is passed.
                unsafe {
                    call!(PMPI_Dist_graph_neighbors(
                        comm,
                        ins,
                        from,
                        in_weights,
                        outs,
                        to,
                        out_weights
                    ))
                }?;
                let [sources, _, destinations, _] = lists;
                (sources, destinations)
            }
        };
        let portable =
            |ranks: Vec<i32>| ranks.into_iter().map(|rank| self.abi.rank(rank)).collect();
        Some((portable(sources), portable(destinations)))
    }
}
