//! What a datatype consists of, as MPI tells it.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::LazyLock;

use super::abi::Handle;
use super::library::Mpi;
use super::pmpi::ask;
use crate::call;
use crate::elf::find_symbol;

/// Room for a name in any ABI.
const NAME_BYTES: usize = 256;

/// Only the large form can ask about a datatype that a large form has made.
static HAS_LARGE_FORMS: LazyLock<bool> =
    LazyLock::new(|| find_symbol("PMPI_Type_get_contents_c").is_some());

pub enum Contents<'a> {
    /// It is made of no other. Only a predefined one's name says what it is.
    Named(String),
    /// Any number of copies of another.
    Copies(Handle),
    /// A structure: so many of each.
    Fields(&'a [(u64, Handle)]),
}

/// How many integers, addresses, large counts and datatypes it was made from.
fn envelope(datatype: Handle) -> Option<[usize; 4]> {
    // A narrower answer is the first bytes of its word.
    let mut lengths = [0_usize; 4];
    let [integers, addresses, counts, datatypes] = lengths.each_mut().map(std::ptr::from_mut);
    match *HAS_LARGE_FORMS {
        true => {
            ask!(i32, PMPI_Type_get_envelope_c(datatype, integers, addresses, counts, datatypes))
        }
        false => ask!(i32, PMPI_Type_get_envelope(datatype, integers, addresses, datatypes)),
    }?;
    Some(lengths)
}

impl Mpi {
    /// The datatype must be valid. The handles that `visit` gets are valid until it returns.
    pub fn with_contents<T>(
        &self,
        datatype: Handle,
        visit: impl FnOnce(Contents) -> Option<T>,
    ) -> Option<T> {
        let [ints, addresses, counts, length] = envelope(datatype)?;
        if length == 0 {
            let mut name = [0; NAME_BYTES];
            ask!(i32, PMPI_Type_get_name(datatype, name.as_mut_ptr()))?;
            return visit(Contents::Named(
                CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?.into(),
            ));
        }
        // No array is empty, since MPI may object to a dangling pointer.
        let (mut small, mut large) = (vec![0_u32; ints + 1], vec![0_u64; counts + 1]);
        let (mut offsets, mut words) = (vec![0_isize; addresses + 1], vec![0_usize; length]);
        let (i, a) = (small.as_mut_ptr(), offsets.as_mut_ptr());
        let (c, d) = (large.as_mut_ptr(), words.as_mut_ptr());
        // SAFETY: each array is as long as the envelope says.
        unsafe {
            match *HAS_LARGE_FORMS {
                true => call!(PMPI_Type_get_contents_c(
                    datatype, ints, addresses, counts, length, i, a, c, d
                )),
                false => call!(PMPI_Type_get_contents(datatype, ints, addresses, length, i, a, d)),
            }
        }?;
        let field = |at: usize| {
            let count = large.get(at + 1).copied().or(small.get(at + 1).copied().map(u64::from));
            let narrow = || words[at / 2] >> (32 * (at % 2)) & u32::MAX as usize;
            (count.unwrap_or(0), if self.abi.has_int_handles() { narrow() } else { words[at] })
        };
        let fields = Vec::from_iter((0..length).map(field));
        let result = visit(match fields[..] {
            [(_, only)] => Contents::Copies(only),
            _ => Contents::Fields(&fields),
        });
        for (_, mut part) in fields {
            if envelope(part).is_some_and(|[.., length]| length > 0) {
                // SAFETY: a derived part is a reference of ours, and a narrower handle is its first bytes.
                unsafe { call!(PMPI_Type_free(&raw mut part)) };
            }
        }
        result
    }
}
