//! The torus and the neighbourhood that the command line asks for.

use mpi::topology::SimpleCommunicator;
use rankscope_torus::{Error, Neighbourhood, Torus};

use crate::output::name_of;

const DEFAULT_DIMENSIONS: usize = 3;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Family {
    /// No coordinate is beyond the radius: 26 neighbours in three dimensions
    #[default]
    Moore,
    /// At most as many hops as the radius: 6 neighbours in three dimensions
    VonNeumann,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Torus and neighbourhood")]
pub struct Shape {
    /// Which offsets are neighbours
    #[arg(long, alias = "neighborhood", value_enum, default_value_t)]
    neighbourhood: Family,
    /// The reach of that neighbourhood
    #[arg(long, value_name = "N", default_value_t = 1)]
    radius: u16,
    /// A neighbourhood of your own, such as "1,0;-1,0;2,3"
    #[arg(long, value_name = "LIST", value_parser = offsets, allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["neighbourhood", "radius"])]
    offsets: Option<Lists>,
    /// The dimensions of the torus [default: those of --extents or --offsets, or 3]
    #[arg(long, value_name = "N")]
    dimensions: Option<usize>,
    /// The ranks along each dimension, such as 4x2x1 [default: as equal as possible]
    #[arg(long, value_name = "LIST", value_parser = extents, conflicts_with = "dimensions")]
    extents: Option<List>,
}

// Under these names clap takes them for one value, not for many.
type List = Vec<i32>;
type Lists = Vec<List>;

fn integers(text: &str, separators: &[char]) -> Option<List> {
    text.split(separators).map(|number| number.trim().parse().ok()).collect()
}

fn extents(text: &str) -> Result<List, &'static str> {
    integers(text, &['x', 'X', '×', ',']).ok_or("write it as 4x2x1")
}

fn offsets(text: &str) -> Result<Lists, &'static str> {
    let groups = text.split([';', '(', ')', '[', ']']).map(|group| group.trim_matches([' ', ',']));
    let lists = groups.filter(|group| !group.is_empty()).map(|group| integers(group, &[',']));
    lists
        .collect::<Option<Lists>>()
        .filter(|lists| !lists.is_empty())
        .ok_or("write it in quotes, with commas between coordinates and semicolons between offsets")
}

impl Shape {
    fn dimensions(&self) -> usize {
        let example = self.extents.as_ref().or(self.offsets.as_ref().map(|offsets| &offsets[0]));
        self.dimensions.or(example.map(Vec::len)).unwrap_or(DEFAULT_DIMENSIONS)
    }

    pub fn torus(&self, world: &SimpleCommunicator) -> Result<Torus, Error> {
        match &self.extents {
            Some(extents) => Torus::new(world, extents),
            None => Torus::balanced(world, self.dimensions()),
        }
    }

    pub fn neighbourhood(&self) -> Result<Neighbourhood, Error> {
        let dimensions = self.dimensions();
        match (&self.offsets, self.neighbourhood) {
            (Some(offsets), _) => Neighbourhood::new(dimensions, offsets),
            (None, Family::Moore) => Neighbourhood::moore(dimensions, self.radius),
            (None, Family::VonNeumann) => Neighbourhood::von_neumann(dimensions, self.radius),
        }
    }

    pub fn name(&self) -> String {
        self.offsets.as_ref().map_or_else(|| name_of(&self.neighbourhood), |_| "custom".into())
    }
}

pub fn joined(extents: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(extents.into_iter().map(|extent| extent.to_string())).join("x")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_are_parted_by_semicolons_or_brackets() {
        for text in ["1,0;-1, 2;", "(1,0), (-1,2)", "[[1, 0], [-1, 2]]"] {
            assert_eq!(offsets(text), Ok(vec![vec![1, 0], vec![-1, 2]]), "{text}");
        }
        assert!(["", "1 0", "1,,0", "1.5"].iter().all(|text| offsets(text).is_err()));
    }
}
