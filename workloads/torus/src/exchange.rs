use std::hash::{DefaultHasher, Hash, Hasher};

use mpi::collective::SystemOperation;
use mpi::traits::{CommunicatorCollectives, Equivalence};

use crate::error::check_same_dimensions;
use crate::layout::Layout;
use crate::transport::{Buffers, Transport, allocate};
use crate::{Algorithm, Block, Collective, Error, Neighbourhood, Schedule, Torus, tuning};

/// A collective on elements of type `T`, made once and run many times.
///
/// Making and running are collective over the torus, in the same order on every rank. The blocks
/// are never packed: each message is a derived datatype over the buffers themselves, built at the
/// first run on those buffers. Drop an exchange before MPI is shut down.
pub struct Exchange<'t, T: Equivalence> {
    torus: &'t Torus,
    layout: Layout,
    algorithm: Algorithm,
    transport: Transport<T>,
}

impl<'t, T: Equivalence + Copy + Default> Exchange<'t, T> {
    /// Both buffers hold a block of `length` elements for each offset, one after the other.
    pub fn alltoall(
        torus: &'t Torus,
        neighbourhood: &Neighbourhood,
        length: usize,
        algorithm: Algorithm,
    ) -> Result<Self, Error> {
        let layout = Layout::packed(neighbourhood.len(), neighbourhood.len(), length);
        Self::new(torus, neighbourhood, Collective::Alltoall, layout, algorithm)
    }

    /// The send buffer is one block of `length` elements. The other holds one for each offset.
    pub fn allgather(
        torus: &'t Torus,
        neighbourhood: &Neighbourhood,
        length: usize,
        algorithm: Algorithm,
    ) -> Result<Self, Error> {
        let layout = Layout::packed(1, neighbourhood.len(), length);
        Self::new(torus, neighbourhood, Collective::Allgather, layout, algorithm)
    }

    /// An alltoall whose blocks have any length and shape. Ranks may keep a block in different
    /// places, but it must have the same length on all, since it passes through theirs.
    pub fn alltoallw(
        torus: &'t Torus,
        neighbourhood: &Neighbourhood,
        send: Vec<Block>,
        receive: Vec<Block>,
        algorithm: Algorithm,
    ) -> Result<Self, Error> {
        let layout = Layout::scattered(send, receive, neighbourhood.len());
        Self::new(torus, neighbourhood, Collective::Alltoall, layout, algorithm)
    }

    /// Returns when `receive` is filled. After an error nothing was sent, so the other ranks wait.
    pub fn run(&mut self, send: &[T], receive: &mut [T]) -> Result<(), Error> {
        self.transport.run(self.torus, &self.layout, Buffers::Apart { send, receive })
    }

    /// Like [`Self::run`], with all blocks in one buffer, as a grid's edges and its halo are.
    pub fn run_in_place(&mut self, buffer: &mut [T]) -> Result<(), Error> {
        self.transport.run(self.torus, &self.layout, Buffers::InPlace(buffer))
    }

    /// The algorithm in use: for [`Algorithm::Auto`], the one that it chose.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// What a run does.
    pub fn schedule(&self) -> &Schedule {
        &self.transport.schedule
    }

    fn new(
        torus: &'t Torus,
        neighbourhood: &Neighbourhood,
        collective: Collective,
        layout: Result<Layout, Error>,
        algorithm: Algorithm,
    ) -> Result<Self, Error> {
        let lengths = layout.as_ref().ok().map(Layout::lengths);
        let arguments =
            (torus.extents(), neighbourhood, collective, algorithm, lengths, size_of::<T>());
        let prepared = layout.and_then(|layout| {
            let (found, expected) = (neighbourhood.dimensions(), torus.extents().len());
            check_same_dimensions(|| "the neighbourhood".into(), found, expected)?;
            let candidates = candidates(collective, neighbourhood, algorithm, &layout)?;
            let trial = |length| allocate::<T>(if candidates.len() > 1 { length } else { 0 });
            Ok((trial(layout.send_end)?, trial(layout.receive_end)?, candidates, layout))
        });
        let (send, mut receive, mut candidates, layout) = agree(torus, prepared, arguments)?;
        let best = match candidates.len() {
            1 => 0,
            count => tuning::fastest(&torus.communicator, count, |candidate| {
                let buffers = Buffers::Apart { send: &send, receive: &mut receive };
                let outcome = candidates[candidate].1.run(torus, &layout, buffers);
                outcome.expect("the buffers were made for this layout");
            }),
        };
        let (algorithm, transport) = candidates.swap_remove(best);
        Ok(Self { torus, layout, algorithm, transport })
    }
}

/// For `Auto`, each schedule that differs from the others.
fn candidates<T: Equivalence + Copy + Default>(
    collective: Collective,
    neighbourhood: &Neighbourhood,
    wanted: Algorithm,
    layout: &Layout,
) -> Result<Vec<(Algorithm, Transport<T>)>, Error> {
    let mut found: Vec<(Algorithm, Transport<T>)> = Vec::new();
    for algorithm in [Algorithm::Straightforward, Algorithm::Torus, Algorithm::TorusDirect] {
        if wanted != algorithm && wanted != Algorithm::Auto {
            continue;
        }
        match Schedule::new(collective, neighbourhood, algorithm) {
            Ok(schedule) if found.iter().any(|(_, other)| other.schedule == schedule) => {}
            Ok(schedule) => found.push((algorithm, Transport::new(schedule, layout)?)),
            Err(_) if wanted == Algorithm::Auto => {}
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

/// Ranks that differ would hang, or mix up their blocks. Either all get an error, or none.
fn agree<V>(torus: &Torus, own: Result<V, Error>, arguments: impl Hash) -> Result<V, Error> {
    let mut hasher = DefaultHasher::new();
    arguments.hash(&mut hasher);
    // Signed, because some MPI libraries compare unsigned numbers as if they were.
    let hash = hasher.finish() as i64;
    let (mine, mut greatest) = ([i64::from(own.is_err()), hash, !hash], [0; 3]);
    torus.communicator.all_reduce_into(&mine[..], &mut greatest[..], SystemOperation::max());
    match own? {
        _ if greatest[0] != 0 => Err(Error::OtherRank),
        _ if greatest != mine => Err(Error::NotIsomorphic),
        value => Ok(value),
    }
}
