//! Gives the equal signatures of all processes one number.

use rankscope_trace::Name;
use rankscope_trace::rows::Datatype;
use rustc_hash::FxHashMap;

use super::numbered::Numbered;
use crate::ranks::Numbering;

pub struct Datatypes {
    /// By rank, from the process's number to the trace's.
    pub local: Vec<Numbered<u32>>,
    pub rows: Vec<Datatype>,
}

impl Datatypes {
    pub fn resolve(numbering: &Numbering) -> Self {
        let mut local: Vec<_> = numbering.logs.iter().map(|_| Numbered::default()).collect();
        let (mut numbers, mut rows) = (FxHashMap::default(), Vec::new());
        for (rank, log) in numbering.traced() {
            for signature in &log.defined.signatures {
                let parts = signature
                    .parts
                    .iter()
                    .map(|part| Some((*local[rank].get(&part.signature)?, part.count)));
                let Some(parts) = parts.collect::<Option<Vec<(u32, u64)>>>() else { continue };
                let (datatype, key) =
                    (numbers.len() as u32, (&signature.name, signature.bytes, parts));
                let number = *numbers.entry(key).or_insert_with_key(|&(name, bytes, ref parts)| {
                    let row = Datatype { datatype, name: None, bytes, part: None, count: 1 };
                    rows.extend(
                        parts.is_empty().then(|| Datatype { name: Some(Name::from(name)), ..row }),
                    );
                    rows.extend(parts.iter().map(|&(part, count)| Datatype {
                        part: Some(part),
                        count,
                        ..row
                    }));
                    datatype
                });
                local[rank].insert(signature.id, number);
            }
        }
        Self { local, rows }
    }
}
