//! An export's nodes, processors, tasks and communicators: its header, and its `.row` file.

use chrono::DateTime;
use rankscope_trace::{Meta, Rank};

use super::MAGIC;
use super::header::DATE;
use super::labels::escaped;
use crate::export::{Comms, Walk};

struct Task {
    node: usize,
    /// With the streams, which come last.
    threads: u32,
    /// Each with the place of its GPU.
    streams: Vec<(usize, u32)>,
    first_cpu: u64,
}

/// Each thread has a processor of its own, as with Extrae.
#[derive(Default)]
pub struct Layout {
    /// Each with its number of processors.
    nodes: Vec<(String, u64)>,
    tasks: Vec<Task>,
}

fn listed(items: impl Iterator<Item = impl ToString>, separator: &str) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl Layout {
    pub fn of(walk: &Walk) -> Self {
        let mut nodes: Vec<_> =
            walk.meta.hosts.iter().map(|host| (escaped(&host.name), 0)).collect();
        nodes.extend(nodes.is_empty().then(|| ("node".to_owned(), 0)));
        let task = |rank: Rank| {
            let host = walk.meta.ranks[rank.index()].host.unwrap_or(0);
            let node = (host as usize).min(nodes.len() - 1);
            let (threads, own) = (walk.tracks(rank), walk.streams(rank));
            let streams = own.iter().map(|stream| (stream.device_among(own), stream.id)).collect();
            nodes[node].1 += u64::from(threads);
            Task { node, threads, streams, first_cpu: nodes[node].1 - u64::from(threads) }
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

    pub fn threads(&self, rank: Rank) -> u32 {
        self.tasks[rank.index()].threads
    }

    /// Processor, application, task and thread.
    pub fn place(&self, (rank, thread): (Rank, u32)) -> [u64; 4] {
        let cpu = self.tasks[rank.index()].first_cpu + u64::from(thread);
        [cpu, 1, u64::from(rank.0) + 1, u64::from(thread) + 1]
    }

    /// A communicator's id is its number plus one; the groups of intercommunicators follow.
    pub fn header(&self, meta: &Meta, end_ns: i64, comms: &Comms) -> String {
        let mut lines = Vec::new();
        let mut next = comms.all.len() + 1;
        let line = |id: usize, ranks: &[Rank]| {
            let tasks = listed(ranks.iter().map(|rank| rank.0 + 1), ":");
            format!("c:1:{id}:{}:{tasks}\n", ranks.len())
        };
        for (id, comm) in (1..).zip(&comms.all) {
            if comm.is_inter() {
                lines.extend([line(next, &comm.sides[0]), line(next + 1, &comm.sides[1])]);
                let [first, second] = comm.sides.each_ref().map(|side| side[0].0 + 1);
                lines.push(format!("i:1:{id}:{next}:{first}:{}:{second}\n", next + 1));
                next += 2;
            } else {
                lines.push(line(id, &comm.sides[0]));
            }
        }
        let tasks = self.tasks.iter().map(|task| format!("{}:{}", task.threads, task.node + 1));
        format!(
            "{MAGIC} ({}):{end_ns}_ns:{}({}):1:{}({}),{}\n{}",
            DateTime::from_timestamp_nanos(meta.start_unix_ns).format(DATE),
            self.nodes.len(),
            listed(self.nodes.iter().map(|node| node.1), ","),
            self.tasks.len(),
            listed(tasks, ","),
            lines.len(),
            lines.concat()
        )
    }

    pub fn rows(&self) -> String {
        let mut cpus = Vec::new();
        for (name, count) in &self.nodes {
            cpus.extend((1..=*count).map(|cpu| format!("{cpu}.{name}")));
        }
        let nodes = self.nodes.iter().map(|(name, _)| name.clone()).collect();
        let threads = (1..).zip(&self.tasks).flat_map(|(number, task)| {
            let threads = 1..=task.threads - task.streams.len() as u32;
            let streams = task
                .streams
                .iter()
                .map(move |(device, id)| format!("CUDA-D{}.S{id} 1.{number}", device + 1));
            threads.map(move |thread| format!("THREAD 1.{number}.{thread}")).chain(streams)
        });
        let level = |level, names: Vec<String>| {
            format!("LEVEL {level} SIZE {}\n{}\n\n", names.len(), names.join("\n"))
        };
        [level("CPU", cpus), level("NODE", nodes), level("THREAD", threads.collect())].concat()
    }
}
