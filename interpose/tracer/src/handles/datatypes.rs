//! What the tracer knows of each datatype, and the signatures that it has defined. MPI is never
//! asked under the lock, since a callback that MPI makes under a lock of its own may need this one.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use rankscope_calls::{Resource, predefined};
use rankscope_guest::mpi::{Contents, Handle, Mpi};
use rankscope_guest::os::lock;
use rankscope_rawlog::definition::{Repeated, Signature};
use rankscope_rawlog::details::{Room, pair_weight};
use rustc_hash::FxHashMap;

use super::lifetimes::{Life, Made, life};
use super::registry::IS_MPI_UP;
use crate::tracer::Tracer;

/// Past these, a signature is unknown.
const MOST_SIGNATURES: usize = 1 << 16;
const DEEPEST: u32 = 64;
const MOST_STEPS: u32 = 1 << 17;
const TOO_COMPLEX: &str = "a datatype is nested too deeply or has too many fields, or there are too many different ones; `check` does not compare its elements";

/// Each with the number of its life, so that a reused handle is described anew.
static KNOWN: LazyLock<Mutex<FxHashMap<Handle, (u64, TypeInfo)>>> = LazyLock::new(Mutex::default);
static SIGNATURES: LazyLock<Mutex<FxHashMap<Signature, u32>>> = LazyLock::new(Mutex::default);

#[derive(Clone, Copy, Default)]
pub struct TypeInfo {
    pub size: u64,
    pub extent: i64,
    /// The offsets that one element's data lies between.
    pub bounds: [i64; 2],
    /// The sum of a number for each element's family and size; 0 if some may be of any.
    pub weight: u64,
    pub signature: u32,
    /// MPI may be asked about it, and communicate with it.
    pub is_usable: bool,
}

impl TypeInfo {
    #[inline(always)]
    pub fn room(&self, count: u64) -> Room {
        Room { datatype: self.signature, bytes: count.saturating_mul(self.size) }
    }
}

/// False if MPI would object to a question about it, or to its use.
pub fn is_usable(mpi: &Mpi, datatype: Handle) -> bool {
    let life = life(Resource::Datatype, datatype);
    let is_unfit = matches!(life, Life::FreedBy(_) | Life::Live(Made { is_committed: false, .. }));
    !is_unfit && IS_MPI_UP.load(Relaxed) && mpi.abi.is_datatype(datatype)
}

/// Call it shielded, with a datatype that is usable.
pub fn describe(tracer: &Tracer, datatype: Handle) -> TypeInfo {
    let serial = match life(Resource::Datatype, datatype) {
        Life::Live(made) => made.serial,
        _ => 0,
    };
    if let Some(&(_, known)) = lock(&KNOWN).get(&datatype).filter(|known| known.0 == serial) {
        return known;
    }
    let size = tracer.mpi.type_size(datatype).unwrap_or(0);
    let (extent, span) = tracer.mpi.type_extents(datatype).unwrap_or_default();
    let mut decoder = Decoder { tracer, steps: 0 };
    let period = decoder.period(datatype, 0).unwrap_or_default();
    let info = TypeInfo {
        size,
        extent: extent as i64,
        bounds: [span.start as i64, span.end as i64],
        weight: period.weight.wrapping_mul(size.checked_div(period.bytes).unwrap_or(0)),
        signature: period.signature,
        is_usable: true,
    };
    // One that the program has not made may be freed unseen, unless it is predefined.
    if serial != 0 || decoder.steps == 1 && size > 0 {
        let mut known = lock(&KNOWN);
        (known.len() >= MOST_SIGNATURES).then(|| known.clear());
        known.insert(datatype, (serial, info));
    }
    info
}

/// The elements that a datatype's data repeats.
#[derive(Clone, Copy, Default)]
struct Period {
    signature: u32,
    bytes: u64,
    weight: u64,
}

struct Decoder<'a> {
    tracer: &'a Tracer,
    steps: u32,
}

impl Decoder<'_> {
    fn within_limits(&self, holds: bool) -> Option<()> {
        if !holds {
            self.tracer.note(TOO_COMPLEX);
        }
        holds.then_some(())
    }

    fn period(&mut self, datatype: Handle, depth: u32) -> Option<Period> {
        self.steps += 1;
        self.within_limits(depth < DEEPEST && self.steps < MOST_STEPS)?;
        let mpi = &self.tracer.mpi;
        mpi.with_contents(datatype, |contents| match contents {
            Contents::Named(name) => {
                let bytes = mpi.type_size(datatype)?;
                let Some(pair) = predefined::pair(&name, bytes) else {
                    return self.named(name, bytes);
                };
                let [first, second] = pair.map(|(name, bytes)| self.named(name, bytes));
                self.sequence([(first?, 1), (second?, 1)])
            }
            Contents::Copies(part) => self.period(part, depth + 1),
            Contents::Fields(fields) => {
                let mut parts = Vec::new();
                for &(count, field) in fields {
                    let bytes = count.checked_mul(mpi.type_size(field)?)?;
                    if bytes > 0 {
                        let period = self.period(field, depth + 1)?;
                        parts.push((period, bytes.checked_div(period.bytes)?));
                    }
                }
                self.sequence(parts)
            }
        })
    }

    fn named(&self, name: String, bytes: u64) -> Option<Period> {
        let weight =
            predefined::family(&name).map(|family| pair_weight(family as u32, bytes as u32));
        let signature = self.number(Signature { id: 0, name, bytes, parts: Vec::new() })?;
        Some(Period { signature, bytes, weight: weight.unwrap_or(0) })
    }

    fn sequence(&self, periods: impl IntoIterator<Item = (Period, u64)>) -> Option<Period> {
        let mut runs = Vec::<(Period, u64)>::new();
        for (period, count) in periods {
            match runs.last_mut().filter(|last| last.0.signature == period.signature) {
                Some(last) => last.1 = last.1.checked_add(count)?,
                None => runs.push((period, count)),
            }
        }
        if runs.len() < 2 {
            return Some(runs.first()?.0);
        }
        let sum = |of: fn(&Period) -> u64| {
            runs.iter()
                .fold(0_u64, |sum, (part, count)| sum.wrapping_add(of(part).wrapping_mul(*count)))
        };
        let is_typed = runs.iter().all(|(part, _)| part.weight != 0);
        let (bytes, weight) =
            (sum(|part| part.bytes), sum(|part| part.weight) * u64::from(is_typed));
        let parts = runs.iter().map(|&(part, count)| Repeated { signature: part.signature, count });
        let signature = Signature { id: 0, name: String::new(), bytes, parts: parts.collect() };
        Some(Period { signature: self.number(signature)?, bytes, weight })
    }

    fn number(&self, signature: Signature) -> Option<u32> {
        let mut numbers = lock(&SIGNATURES);
        self.within_limits(numbers.len() < MOST_SIGNATURES || numbers.contains_key(&signature))?;
        let id = numbers.len() as u32 + 1;
        Some(*numbers.entry(signature).or_insert_with_key(|signature| {
            self.tracer.define(Signature { id, ..signature.clone() });
            id
        }))
    }
}
