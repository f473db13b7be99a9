//! Carries out one schedule on the caller's buffers.
#![allow(unsafe_code, reason = "MPI reads and writes the blocks where they lie")]

use std::ptr;

use mpi::traits::Equivalence;

use crate::ffi::{Message, Run, Stage};
use crate::layout::Layout;
use crate::{Block, Error, Place, Round, Schedule, Torus, Transfer};

/// Datatypes hold addresses. This many sets let a program rotate its buffers at no cost.
const KEPT_BINDINGS: usize = 8;

pub enum Buffers<'a, T> {
    Apart { send: &'a [T], receive: &'a mut [T] },
    InPlace(&'a mut [T]),
}

/// Of the send buffer, the receive buffer and the scratch space.
type Addresses = [usize; 3];

struct Binding {
    addresses: Addresses,
    stages: Vec<Stage>,
    /// The runs to read and to write, for each local copy.
    copies: Vec<[Vec<Run>; 2]>,
}

pub struct Transport<T: Equivalence> {
    pub schedule: Schedule,
    scratch: Vec<T>,
    scratch_blocks: Vec<Block>,
    bindings: Vec<Binding>,
    /// A derived type is freed when it is dropped, and the bindings use it.
    element: T::Out,
}

pub fn allocate<T: Copy + Default>(length: usize) -> Result<Vec<T>, Error> {
    let mut memory = Vec::new();
    memory.try_reserve_exact(length).map_err(|_| Error::OutOfMemory(length))?;
    memory.resize(length, T::default());
    Ok(memory)
}

impl<T: Equivalence + Copy + Default> Transport<T> {
    pub fn new(schedule: Schedule, layout: &Layout) -> Result<Self, Error> {
        let lengths = layout.lengths();
        let mut end = 0;
        let place = |&index: &usize| {
            end += lengths[index];
            Block::from(end - lengths[index]..end)
        };
        let scratch_blocks = schedule.scratch.iter().map(place).collect();
        Ok(Self {
            schedule,
            scratch: allocate(end)?,
            scratch_blocks,
            bindings: Vec::new(),
            element: T::equivalent_datatype(),
        })
    }

    /// `layout` is the one that it was made with.
    pub fn run(
        &mut self,
        torus: &Torus,
        layout: &Layout,
        buffers: Buffers<T>,
    ) -> Result<(), Error> {
        let [send, receive] = checked_addresses(layout, buffers)?;
        let addresses = [send, receive, self.scratch.as_mut_ptr().expose_provenance()];
        let known = self.bindings.iter().position(|binding| binding.addresses == addresses);
        let index = known.unwrap_or_else(|| {
            self.bindings.truncate(KEPT_BINDINGS - 1);
            self.bindings.insert(0, self.bind(torus, layout, addresses));
            0
        });
        let Binding { stages, copies, .. } = &mut self.bindings[index];
        // SAFETY: every run lies within a buffer that is borrowed for this call, as just checked,
        // or in the scratch space. Places to write overlap no other place, by the layout and that
        // check, and a schedule uses none of them twice in a stage or a copy.
        unsafe {
            stages.iter_mut().for_each(|stage| stage.run(&torus.communicator));
            copies.iter().for_each(|[from, to]| copy::<T>(from, to));
        }
        Ok(())
    }

    fn bind(&self, torus: &Torus, layout: &Layout, addresses: Addresses) -> Binding {
        let runs = |place| {
            let (base, block) = match place {
                Place::Send(index) => (addresses[0], &layout.send[index]),
                Place::Receive(index) => (addresses[1], &layout.receive[index]),
                Place::Scratch(index) => (addresses[2], &self.scratch_blocks[index]),
            };
            let address = move |index| base + index * size_of::<T>();
            block.runs.iter().map(move |run| Run { address: address(run.start), length: run.len() })
        };
        let both_ends = |Round { shift, transfers }: &Round| {
            let end = |peer, place: fn(&Transfer) -> Place| {
                Message::new::<T>(peer, &self.element, transfers.iter().map(place).flat_map(runs))
            };
            let sent = end(torus.rank_at(shift), |transfer| transfer.from);
            (sent, end(torus.rank_behind(shift), |transfer| transfer.to))
        };
        let stage = |rounds: &Vec<Round>| {
            let (sends, receives) = rounds.iter().map(both_ends).unzip();
            Stage::new(sends, receives)
        };
        let copy =
            |&Transfer { from, to }: &Transfer| [from, to].map(|place| runs(place).collect());
        Binding {
            addresses,
            stages: self.schedule.stages.iter().map(stage).collect(),
            copies: self.schedule.copies.iter().map(copy).collect(),
        }
    }
}

fn checked_addresses<T>(layout: &Layout, buffers: Buffers<T>) -> Result<[usize; 2], Error> {
    let holds = |found, needed| match found >= needed {
        true => Ok(()),
        false => Err(Error::ShortBuffer { found, needed }),
    };
    match buffers {
        Buffers::Apart { send, receive } => {
            holds(send.len(), layout.send_end)?;
            holds(receive.len(), layout.receive_end)?;
            Ok([send.as_ptr().expose_provenance(), receive.as_mut_ptr().expose_provenance()])
        }
        Buffers::InPlace(_) if !layout.fits_in_place => Err(Error::Overlap),
        Buffers::InPlace(buffer) => {
            holds(buffer.len(), layout.send_end.max(layout.receive_end))?;
            Ok([buffer.as_mut_ptr().expose_provenance(); 2])
        }
    }
}

/// # Safety
/// `from` must be readable and `to` writable, through exposed pointers, and they must not overlap.
unsafe fn copy<T: Copy>(from: &[Run], to: &[Run]) {
    let (mut sources, mut source) = (from.iter().copied(), Run { address: 0, length: 0 });
    for mut target in to.iter().copied() {
        while target.length > 0 {
            if source.length == 0 {
                source = sources.next().expect("both ends of a transfer are equally long");
            }
            let length = source.length.min(target.length);
            let read = ptr::with_exposed_provenance::<T>(source.address);
            let write = ptr::with_exposed_provenance_mut(target.address);
            // SAFETY: the elements lie within one run of each list.
            unsafe { ptr::copy_nonoverlapping(read, write, length) };
            for run in [&mut source, &mut target] {
                run.address += length * size_of::<T>();
                run.length -= length;
            }
        }
    }
}
