use crate::error::{Error, MAX_OFFSETS, check_dimensions, check_same_dimensions};

/// A list of offsets from a rank to its neighbours. They may repeat, and may be zero.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Neighbourhood {
    dimensions: usize,
    coordinates: Vec<i32>,
}

impl Neighbourhood {
    /// Any offsets, each of `dimensions` coordinates.
    pub fn new<O: AsRef<[i32]>>(
        dimensions: usize,
        offsets: impl IntoIterator<Item = O>,
    ) -> Result<Self, Error> {
        check_dimensions(dimensions)?;
        let mut coordinates = Vec::new();
        for (index, offset) in offsets.into_iter().enumerate() {
            let offset = offset.as_ref();
            check_same_dimensions(|| format!("the offset {offset:?}"), offset.len(), dimensions)?;
            if index == MAX_OFFSETS {
                return Err(Error::TooManyOffsets);
            }
            coordinates.extend(offset);
        }
        Ok(Self { dimensions, coordinates })
    }

    /// All non-zero offsets with no coordinate beyond `radius`, in lexicographic order.
    pub fn moore(dimensions: usize, radius: u16) -> Result<Self, Error> {
        Self::ball(dimensions, |_| radius.into())
    }

    /// All non-zero offsets of at most `radius` hops, in lexicographic order.
    pub fn von_neumann(dimensions: usize, radius: u16) -> Result<Self, Error> {
        Self::ball(dimensions, |prefix| {
            i32::from(radius) - prefix.iter().map(|coordinate| coordinate.abs()).sum::<i32>()
        })
    }

    /// `reach` bounds the coordinate that follows a prefix.
    fn ball(dimensions: usize, reach: impl Fn(&[i32]) -> i32) -> Result<Self, Error> {
        check_dimensions(dimensions)?;
        let mut offsets = vec![Vec::new()];
        for _ in 0..dimensions {
            let longer = offsets.iter().flat_map(|prefix: &Vec<i32>| {
                (-reach(prefix)..=reach(prefix)).map(move |next| [&prefix[..], &[next]].concat())
            });
            // With the origin, two more than the limit are enough to be refused.
            offsets = longer.take(MAX_OFFSETS + 2).collect();
        }
        Self::new(dimensions, offsets.iter().filter(|offset| !is_zero(offset)))
    }

    /// The number of coordinates in an offset.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The offsets, in the order of their blocks.
    pub fn offsets(&self) -> impl ExactSizeIterator<Item = &[i32]> + Clone {
        self.coordinates.chunks_exact(self.dimensions)
    }

    /// The number of offsets.
    pub fn len(&self) -> usize {
        self.offsets().len()
    }

    /// Whether there is no offset.
    pub fn is_empty(&self) -> bool {
        self.coordinates.is_empty()
    }
}

pub(crate) fn is_zero(offset: &[i32]) -> bool {
    offset.iter().all(|&coordinate| coordinate == 0)
}
