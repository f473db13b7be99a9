use mpi::Rank;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;

use crate::error::check_dimensions;
use crate::{Error, ffi};

/// The ranks of a communicator on a grid that wraps around, numbered as by `MPI_Cart_create`: the
/// last coordinate changes fastest. It has its own communicator, so its messages meet no others.
pub struct Torus {
    pub(crate) communicator: SimpleCommunicator,
    extents: Vec<i32>,
    coordinates: Vec<i32>,
}

impl Torus {
    /// Collective. The product of the extents must be the number of ranks.
    pub fn new(communicator: &impl Communicator, extents: &[i32]) -> Result<Self, Error> {
        let communicator = communicator.duplicate();
        check_dimensions(extents.len())?;
        let ranks = communicator.size();
        let product = extents
            .iter()
            .try_fold(1i32, |product, &extent| product.checked_mul(extent).filter(|_| extent > 0));
        if product != Some(ranks) {
            return Err(Error::Extents { extents: extents.to_vec(), ranks });
        }
        let (mut coordinates, mut rest) = (extents.to_vec(), communicator.rank());
        for slot in coordinates.iter_mut().rev() {
            (*slot, rest) = (rest % *slot, rest / *slot);
        }
        Ok(Self { communicator, extents: extents.to_vec(), coordinates })
    }

    /// Collective. The extents are as equal as `MPI_Dims_create` can make them.
    pub fn balanced(communicator: &impl Communicator, dimensions: usize) -> Result<Self, Error> {
        check_dimensions(dimensions)?;
        Self::new(communicator, &ffi::balanced_extents(communicator.size(), dimensions))
    }

    /// The number of ranks along each dimension.
    pub fn extents(&self) -> &[i32] {
        &self.extents
    }

    /// This rank's position.
    pub fn coordinates(&self) -> &[i32] {
        &self.coordinates
    }

    /// The rank at this one's position plus `offset`.
    ///
    /// # Panics
    /// If the offset has another number of dimensions than the torus.
    pub fn rank_at(&self, offset: &[i32]) -> Rank {
        self.shifted(offset, 1)
    }

    /// The rank that reaches this one by `offset`. It panics as [`Self::rank_at`] does.
    pub fn rank_behind(&self, offset: &[i32]) -> Rank {
        self.shifted(offset, -1)
    }

    fn shifted(&self, offset: &[i32], sign: i64) -> Rank {
        assert_eq!(offset.len(), self.extents.len(), "an offset has the torus's dimensions");
        let axes = self.extents.iter().zip(&self.coordinates).zip(offset);
        axes.fold(0, |rank, ((&extent, &own), &step)| {
            let coordinate = (i64::from(own) + sign * i64::from(step)).rem_euclid(extent.into());
            rank * extent + coordinate as Rank
        })
    }
}
