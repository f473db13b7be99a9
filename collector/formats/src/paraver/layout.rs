//! An export's nodes, processors, tasks and communicators: its header, and its `.row` file.

use std::fmt::Write;

use chrono::DateTime;
use rankscope_trace::{Meta, Rank};

use super::MAGIC;
use super::header::DATE;
use super::labels::escaped;
use crate::export::{Comms, Walk};

struct Task {
    node: usize,
    threads: u32,
    first_cpu: u64,
}

/// Each thread has a processor of its own, as with Extrae.
pub struct Layout {
    /// Each with its number of processors.
    nodes: Vec<(String, u64)>,
    tasks: Vec<Task>,
}

fn listed(items: impl Iterator<Item = impl ToString>, separator: &str) -> String {
    items.map(|it| it.to_string()).collect::<Vec<_>>().join(separator)
}

impl Layout {
    pub fn of(walk: &Walk) -> Self {
        let mut nodes: Vec<_> =
            walk.meta.hosts.iter().map(|host| (escaped(&host.name), 0)).collect();
        nodes.extend(nodes.is_empty().then(|| ("node".to_owned(), 0)));
        let task = |rank: Rank| {
            let (node, threads) = (
                (walk.meta.ranks[rank.index()].host.unwrap_or(0) as usize).min(nodes.len() - 1),
                walk.threads(rank),
            );
            nodes[node].1 += u64::from(threads);
            Task { node, threads, first_cpu: nodes[node].1 - u64::from(threads) }
        };
        let mut tasks: Vec<_> = walk.ranks().map(task).collect();
        nodes.iter_mut().for_each(|node| node.1 = node.1.max(1));
        let firsts: Vec<_> = nodes
            .iter()
            .scan(1, |next, node| Some(std::mem::replace(next, *next + node.1)))
            .collect();
        tasks.iter_mut().for_each(|task| task.first_cpu += firsts[task.node]);
        Self { nodes, tasks }
    }

    /// Processor, application, task and thread.
    pub fn place(&self, (rank, thread): (Rank, u32)) -> [u64; 4] {
        [
            self.tasks[rank.index()].first_cpu + u64::from(thread),
            1,
            u64::from(rank.0) + 1,
            u64::from(thread) + 1,
        ]
    }

    /// A communicator's id is its number plus one; the groups of intercommunicators follow.
    pub fn header(&self, meta: &Meta, end_ns: i64, comms: &Comms) -> String {
        let (mut lines, mut next) = (Vec::new(), comms.all.len() + 1);
        let line = |id: usize, ranks: &[Rank]| {
            format!("c:1:{id}:{}:{}\n", ranks.len(), listed(ranks.iter().map(|it| it.0 + 1), ":"))
        };
        for (id, comm) in (1..).zip(&comms.all) {
            if comm.is_inter() {
                lines.extend([line(next, &comm.sides[0]), line(next + 1, &comm.sides[1])]);
                lines.push(format!(
                    "i:1:{id}:{next}:{}:{}:{}\n",
                    comm.sides[0][0].0 + 1,
                    next + 1,
                    comm.sides[1][0].0 + 1
                ));
                next += 2;
            } else {
                lines.push(line(id, &comm.sides[0]));
            }
        }
        format!(
            "{MAGIC} ({}):{end_ns}_ns:{}({}):1:{}({}),{}\n{}",
            DateTime::from_timestamp_nanos(meta.start_unix_ns).format(DATE),
            self.nodes.len(),
            listed(self.nodes.iter().map(|node| node.1), ","),
            self.tasks.len(),
            listed(
                self.tasks.iter().map(|task| format!("{}:{}", task.threads, task.node + 1)),
                ","
            ),
            lines.len(),
            lines.concat()
        )
    }

    pub fn rows(&self) -> String {
        let cpus = self
            .nodes
            .iter()
            .flat_map(|(name, cpus)| (1..=*cpus).map(move |cpu| format!("{cpu}.{name}")));
        let threads = (1..).zip(&self.tasks).flat_map(|(task, it)| {
            (1..=it.threads).map(move |thread| format!("THREAD 1.{task}.{thread}"))
        });
        let levels: [(_, Vec<_>); 3] = [
            ("CPU", cpus.collect()),
            ("NODE", self.nodes.iter().map(|it| it.0.clone()).collect()),
            ("THREAD", threads.collect()),
        ];
        let mut text = String::new();
        levels.iter().for_each(|(level, names)| {
            _ = writeln!(text, "LEVEL {level} SIZE {}\n{}\n", names.len(), names.join("\n"))
        });
        text
    }
}
