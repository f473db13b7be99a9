use serde::Serialize;

use super::sorter::Step;
use super::variant::Variant;
use crate::output::{Report, facts, milliseconds, name_of};

#[derive(Serialize)]
pub struct SortReport {
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
}

#[derive(Serialize)]
pub struct Summary {
    pub variant: Variant,
    pub ranks: i32,
    pub keys: u64,
    pub seed: Option<u64>,
    pub time_s: f64,
    pub local_sort_s: f64,
    pub verified: bool,
    /// Of the sorted sequence: the same for every variant and number of ranks.
    pub checksum: String,
}

impl Report for SortReport {
    fn text(&self) -> String {
        let summary = &self.summary;
        let seed = summary.seed.map_or("from a file".into(), |seed| format!("seed {seed}"));
        self.steps_text()
            + &facts(&[
                ("variant", name_of(&summary.variant)),
                ("ranks", summary.ranks.to_string()),
                ("keys", format!("{} ({seed})", summary.keys)),
                ("time", milliseconds(summary.time_s)),
                ("local sort", milliseconds(summary.local_sort_s)),
                ("verified", "in order, and the same keys".to_owned()),
                ("checksum", summary.checksum.clone()),
            ])
    }

    fn records(&self) -> impl Iterator<Item = impl Serialize> {
        [&self.summary].into_iter()
    }
}

impl SortReport {
    fn steps_text(&self) -> String {
        let keys = self.steps.iter().flat_map(|step| step.blocks.iter().flatten());
        let width = keys.map(|key| key.to_string().len()).max().unwrap_or(0);
        let block = |keys: &Vec<i64>| keys.iter().map(|key| format!(" {key:width$}")).collect();
        let line = |Step { name, blocks }: &Step| {
            format!("{name:11}{}\n", blocks.iter().map(block).collect::<Vec<String>>().join(" |"))
        };
        self.steps.iter().map(line).chain(self.steps.first().map(|_| "\n".into())).collect()
    }
}
