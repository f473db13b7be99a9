/// The most dimensions of a torus.
pub const MAX_DIMENSIONS: usize = 16;
/// The most offsets in a neighbourhood.
pub const MAX_OFFSETS: usize = 1 << 16;
/// The most hops that the offsets may add up to, for [`Algorithm::Torus`](crate::Algorithm::Torus).
pub const MAX_VOLUME: u64 = 1 << 21;

/// Bad arguments. When an [`Exchange`](crate::Exchange) cannot be made, every rank gets an error.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("{0} dimensions are not supported\nfix: use 1 to {MAX_DIMENSIONS}")]
    Dimensions(usize),
    #[error(
        "a torus of extents {extents:?} does not have {ranks} ranks\n\
         fix: give positive extents whose product is {ranks}"
    )]
    Extents { extents: Vec<i32>, ranks: i32 },
    #[error("{what} has {found} dimensions, not {expected}\nfix: use the same number throughout")]
    OtherDimensions { what: String, found: usize, expected: usize },
    #[error("the neighbourhood has over {MAX_OFFSETS} offsets\nfix: use a smaller one")]
    TooManyOffsets,
    #[error(
        "the offsets add up to over {MAX_VOLUME} hops\n\
         fix: use shorter offsets, or the torus-direct algorithm"
    )]
    TooManyHops,
    #[error("{found} blocks are given for {expected} offsets\nfix: give one for each offset")]
    BlockCount { found: usize, expected: usize },
    #[error(
        "block {index} has {sent} elements when sent and {received} when received\n\
         fix: make them equal"
    )]
    BlockLengths { index: usize, sent: usize, received: usize },
    #[error("a block is too long for MPI to count\nfix: keep it under 2^31 elements")]
    BlockTooLong,
    #[error("a block reaches outside its array\nfix: use a larger array, or shorter offsets")]
    OutsideArray,
    #[error("a block to receive overlaps another block\nfix: give each a place of its own")]
    Overlap,
    #[error("a buffer has {found} elements, and its blocks need {needed}\nfix: pass a longer one")]
    ShortBuffer { found: usize, needed: usize },
    #[error("cannot allocate {0} elements of scratch space\nfix: use smaller blocks")]
    OutOfMemory(usize),
    #[error(
        "the ranks differ in extents, offsets, block lengths or algorithm\n\
         fix: pass the same on every rank"
    )]
    NotIsomorphic,
    #[error("another rank could not set up the exchange\nfix: see that rank's error")]
    OtherRank,
}

pub(crate) fn check_dimensions(dimensions: usize) -> Result<(), Error> {
    match dimensions {
        1..=MAX_DIMENSIONS => Ok(()),
        _ => Err(Error::Dimensions(dimensions)),
    }
}

pub(crate) fn check_same_dimensions(
    what: impl FnOnce() -> String,
    found: usize,
    expected: usize,
) -> Result<(), Error> {
    if found == expected {
        return Ok(());
    }
    Err(Error::OtherDimensions { what: what(), found, expected })
}
