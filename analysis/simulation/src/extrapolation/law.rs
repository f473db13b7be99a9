//! Fits a time to one or two growths with the number of ranks. Few runs cannot tell many growths
//! apart, so all that fit about as well make up the interval.

use itertools::Itertools;

/// In squared units of the noise: what a term must explain, and how much worse than the best a law may fit.
const TERM_COST: f64 = 2.0;
const PLAUSIBLE: f64 = 4.0;

pub struct Growth<'a> {
    pub name: &'static str,
    /// What it must explain besides, for being rare.
    pub cost: f64,
    pub of: Box<dyn Fn(f64) -> f64 + 'a>,
}

/// Those of serial and of shared work, of the surfaces of blocks, and of talking to others.
pub fn usual_growths<'a>() -> Vec<Growth<'a>> {
    let growth = |name, cost, of: fn(f64) -> f64| Growth { name, cost, of: Box::new(of) };
    vec![
        growth("1/p", 0.0, f64::recip),
        growth("constant", 0.0, |_| 1.0),
        growth("log p", 0.5, f64::log2),
        growth("p", 1.0, |p| p),
        growth("p^-2/3", 1.5, |p| p.powf(-2.0 / 3.0)),
        growth("p^-1/2", 1.5, |p| p.powf(-0.5)),
        growth("√p", 1.5, f64::sqrt),
        growth("p log p", 2.5, |p| p * p.log2()),
    ]
}

pub struct Datum {
    pub ranks: f64,
    pub time_s: f64,
    pub noise_s: f64,
}

#[derive(Default)]
struct Law {
    /// Places among the growths, with their factors.
    terms: Vec<(usize, f64)>,
    covariance: [[f64; 2]; 2],
    score: f64,
}

pub struct Laws<'a> {
    growths: Vec<Growth<'a>>,
    /// The best first.
    plausible: Vec<Law>,
}

impl<'a> Laws<'a> {
    pub fn fit(growths: Vec<Growth<'a>>, data: &[Datum]) -> Self {
        let choices = (0..=2).flat_map(|terms| (0..growths.len()).combinations(terms));
        let laws = choices.filter_map(|places| Law::fit(&growths, &places, data));
        let mut plausible = Vec::from_iter(laws.sorted_by(|a, b| a.score.total_cmp(&b.score)));
        let best = plausible.first().map_or(0.0, |law| law.score);
        plausible.retain(|law| law.score <= best + PLAUSIBLE);
        Self { growths, plausible }
    }

    fn value(&self, law: &Law, ranks: f64) -> f64 {
        law.terms.iter().map(|&(place, factor)| factor * (self.growths[place].of)(ranks)).sum()
    }

    pub fn at(&self, ranks: f64) -> f64 {
        self.plausible.first().map_or(0.0, |best| self.value(best, ranks))
    }

    /// The other laws' values, and two standard errors around the best's.
    pub fn interval(&self, ranks: f64) -> [f64; 2] {
        let Some(best) = self.plausible.first() else { return [0.0; 2] };
        let values =
            Vec::from_iter(best.terms.iter().map(|&(place, _)| (self.growths[place].of)(ranks)));
        let pairs = (0..values.len()).cartesian_product(0..values.len());
        let error = pairs
            .map(|(a, b)| values[a] * values[b] * best.covariance[a][b])
            .sum::<f64>()
            .max(0.0)
            .sqrt();
        let own = [(self.at(ranks) - 2.0 * error).max(0.0), self.at(ranks) + 2.0 * error];
        let others = self.plausible.iter().map(|law| self.value(law, ranks));
        others.fold(own, |[least, most], value| [least.min(value), most.max(value)])
    }

    pub fn name(&self) -> String {
        let terms = self.plausible.iter().take(1).flat_map(|best| &best.terms);
        terms.map(|&(place, _)| self.growths[place].name).join(" + ")
    }
}

impl Law {
    /// By least squares. `None` if a factor would be negative, or the growths are alike.
    fn fit(growths: &[Growth], places: &[usize], data: &[Datum]) -> Option<Self> {
        let row = |datum: &Datum| {
            [0, 1].map(|at| {
                places
                    .get(at)
                    .map_or(0.0, |&place| (growths[place].of)(datum.ranks) / datum.noise_s)
            })
        };
        let sum = |of: &dyn Fn([f64; 2], f64) -> f64| {
            data.iter().map(|datum| of(row(datum), datum.time_s / datum.noise_s)).sum::<f64>()
        };
        // An unused place gets a 1, which leaves its factor 0.
        let [first, second] =
            [0, 1].map(|at| if at < places.len() { sum(&|x, _| x[at] * x[at]) } else { 1.0 });
        let (both, right) = (sum(&|x, _| x[0] * x[1]), [0, 1].map(|at| sum(&|x, y| x[at] * y)));
        let determinant =
            Some(first * second - both * both).filter(|&value| value > 1e-9 * first * second)?;
        let covariance =
            [[second, -both], [-both, first]].map(|row| row.map(|value| value / determinant));
        let factors = covariance.map(|[a, b]| a * right[0] + b * right[1]);
        let misfit = sum(&|x, y| (y - x[0] * factors[0] - x[1] * factors[1]).powi(2));
        let score =
            misfit + places.iter().map(|&place| TERM_COST + growths[place].cost).sum::<f64>();
        let terms = places.iter().copied().zip(factors).collect();
        factors.iter().all(|&factor| factor >= 0.0).then_some(Self { terms, covariance, score })
    }
}
