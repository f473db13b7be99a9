//! Writes a Paraver trace. Its lines are made rank by rank, and then sorted by time.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use rankscope_calls::Class;
use rankscope_trace::rows::{Call, DeviceEvent, DeviceKind, Region, Sample};
use rankscope_trace::{CallTree, Meta, Rank, TraceError, view};
use rustc_hash::{FxHashMap, FxHashSet};

use super::companion;
use super::layout::Layout;
use super::legend::Legend;
use super::numbers::{self as number, state};
use crate::Exported;
use crate::export::{Comms, End, Event, Link, Walk, begun_collective, frames, series_name};
use crate::extras::{DeviceExtra, Extra, SampleExtra};
use crate::sorter::{Batch, Sorter};

view! { RegionKind of regions { rank, thread, kind } }

const STATE_RECORD: u64 = 1;
const EVENT_RECORD: u64 = 2;
const MESSAGE_RECORD: u64 = 3;

struct Thread {
    /// The innermost last; the first is that between calls and regions.
    states: Vec<u64>,
    /// The state that is not written yet, and its start.
    current: (u64, i64),
}

#[derive(Default)]
struct Writer {
    meta: Meta,
    layout: Layout,
    comms: Comms,
    legend: Legend,
    sites: FxHashMap<u32, Vec<(u64, u64)>>,
    /// By a sample's frame.
    paths: FxHashMap<u32, Vec<(u64, u64)>>,
    /// The threads of OpenMP's teams, and the streams.
    workers: FxHashSet<(Rank, u32)>,
    threads: Vec<Thread>,
    lines: Batch,
    /// What each call knows of a message, by the message's number.
    ends: Batch,
    pairs: Vec<(u64, u64)>,
    last_ns: i64,
    exported: Exported,
    unreceived: u64,
    with_os_counters: u64,
}

pub fn export(walk: &Walk, path: &Path) -> Result<Exported, TraceError> {
    let mut writer = Writer {
        meta: walk.meta.clone(),
        layout: Layout::of(walk),
        comms: Comms::of(walk.trace)?,
        ..Writer::default()
    };
    for (site, frames) in frames(walk.trace)? {
        writer.sites.insert(site, writer.legend.site(&frames));
    }
    walk.trace.table()?.for_each(|&RegionKind { rank, thread, kind }| {
        writer.workers.extend((kind == Region::OPENMP && thread > 0).then_some((rank, thread)))
    })?;
    writer.workers.extend(walk.ranks().flat_map(|rank| {
        (walk.threads(rank)..walk.tracks(rank)).map(move |stream| (rank, stream))
    }));
    let lines = Sorter::create_in(walk.scratch)?;
    let ends = Sorter::create_in(walk.scratch)?;
    walk.run(|rank, thread, time_ns, event| {
        writer.add(walk.tree, (rank, thread), time_ns, event);
        lines.add_if_full(&mut writer.lines)?;
        ends.add_if_full(&mut writer.ends)
    })?;
    ends.add(&mut writer.ends)?;
    writer.join_messages(&ends, &lines)?;
    lines.add(&mut writer.lines)?;

    let Writer { layout, comms, legend, mut exported, .. } = writer;
    let failed = |cause: io::Error| TraceError::write(path, cause);
    let mut file = BufWriter::with_capacity(1 << 20, File::create(path).map_err(failed)?);
    file.write_all(layout.header(walk.meta, writer.last_ns, &comms).as_bytes()).map_err(failed)?;
    let mut sorted = lines.read(0);
    while let Some((_, line)) = sorted.next()? {
        file.write_all(line.rest()).map_err(failed)?;
    }
    file.flush().map_err(failed)?;
    fs::write(companion(path, "pcf"), legend.text()).map_err(failed)?;
    fs::write(companion(path, "row"), layout.rows()).map_err(failed)?;

    let incomplete = writer.unreceived + walk.unlinked;
    exported.lose(incomplete, "messages whose send or receive is not in the trace");
    exported.lose(writer.with_os_counters, "the CPU time and context switches before calls");
    exported.lost.push("the communicator of a message, the call that completes a nonblocking send or collective, windows, files, and the sites of regions".to_owned());
    Ok(exported)
}

/// Every record begins with its type, a thread's place and a time.
fn push_line(
    lines: &mut Batch,
    record: u64,
    place: [u64; 4],
    time_ns: i64,
    rest: impl IntoIterator<Item = u64>,
) {
    lines.push(0, (time_ns, 0), |bytes| {
        for field in [record].into_iter().chain(place).chain([time_ns as u64]).chain(rest) {
            bytes.extend_from_slice(itoa::Buffer::new().format(field.cast_signed()).as_bytes());
            bytes.push(b':');
        }
        bytes.pop();
        bytes.push(b'\n');
    });
}

impl Writer {
    fn add(
        &mut self,
        tree: &CallTree,
        at @ (rank, thread): (Rank, u32),
        time_ns: i64,
        event: Event,
    ) {
        self.last_ns = self.last_ns.max(time_ns);
        match event {
            Event::Start => {
                self.threads.clear();
                for number in 0..self.layout.threads(rank) {
                    let first = match number {
                        _ if self.meta.ranks[rank.index()].only_values => state::NOT_CREATED,
                        0 => state::RUNNING,
                        _ if self.workers.contains(&(rank, number)) => state::IDLE,
                        _ => state::NOT_CREATED,
                    };
                    let current = (state::NOT_CREATED, 0);
                    self.threads.push(Thread { states: vec![first], current });
                    self.update_state((rank, number), time_ns);
                }
                self.pairs.push((number::APPLICATION, 1));
            }
            Event::Finish => {
                self.threads[thread as usize].states.clear();
                self.pairs.extend((thread == 0).then_some((number::APPLICATION, 0)));
            }
            Event::Enter(call, links) => self.enter(call, links),
            Event::Leave(call, links) => self.leave(call, links, time_ns),
            Event::Begin(region) => self.region(region, true),
            Event::End(region) => self.region(region, false),
            Event::Sample(sample) => self.sample(tree, sample),
            Event::Io(_) => {}
            Event::Device(row, begins) => self.device(thread, row, begins),
            Event::Value(value) => {
                let kind =
                    self.legend.series.number(series_name(value).as_str().into(), number::SERIES);
                self.pairs.push((kind, value.value.cast_unsigned()));
            }
        }
        self.update_state(at, time_ns);
        if !self.pairs.is_empty() {
            let pairs = self.pairs.drain(..).flat_map(<[u64; 2]>::from);
            push_line(&mut self.lines, EVENT_RECORD, self.layout.place(at), time_ns, pairs);
        }
    }

    fn update_state(&mut self, at: (Rank, u32), time_ns: i64) {
        let thread = &mut self.threads[at.1 as usize];
        let new = thread.states.last().copied();
        let (old, since_ns) = thread.current;
        if new != Some(old) {
            thread.current = (new.unwrap_or_default(), time_ns);
            if since_ns < time_ns {
                let rest = [time_ns as u64, old];
                push_line(&mut self.lines, STATE_RECORD, self.layout.place(at), since_ns, rest);
            }
        }
    }

    /// `None` leaves the state as it is. A thread outside OpenMP runs from its first event on.
    fn push_state(&mut self, thread: u32, new: Option<u64>) {
        let states = &mut self.threads[thread as usize].states;
        if states[0] == state::NOT_CREATED {
            states[0] = state::RUNNING;
        }
        states.push(new.unwrap_or(states[states.len() - 1]));
    }

    fn enter(&mut self, call: &Call, links: &[Link]) {
        let function = self.legend.function(call.function);
        self.push_state(call.thread, Some(function.state));
        self.exported.calls += 1;
        self.with_os_counters += u64::from(call.cpu_ns.or(call.context_switches).is_some());
        self.pairs.push((function.kind, function.value));
        let id = |comm| u64::from(self.comms.get(comm).number) + 1;
        let begun = begun_collective(links);
        if let Some(part) = begun.filter(|_| function.named.is_collective()) {
            self.pairs.extend([
                (number::BYTES_SENT, part.bytes_sent),
                (number::BYTES_RECEIVED, part.bytes_received),
            ]);
            self.pairs.extend((part.root == Some(call.rank)).then_some((number::IS_ROOT, 1)));
            self.pairs.push((number::COMMUNICATOR, id(part.comm)));
        }
        let extras =
            Extra::of(&self.meta, call, begun.map(|part| part.instance), call.comm.map(id));
        self.pairs.extend(extras.map(|(extra, value)| (number::EXTRA + extra as u64, value)));
        let counters = [(number::INSTRUCTIONS, call.instructions), (number::CYCLES, call.cycles)];
        self.pairs.extend(counters.into_iter().filter_map(|(kind, count)| Some((kind, count?))));
        self.pairs.extend(call.site.and_then(|site| self.sites.get(&site)).into_iter().flatten());
    }

    fn leave(&mut self, call: &Call, links: &[Link], end_ns: i64) {
        let function = self.legend.function(call.function);
        self.threads[call.thread as usize].states.pop();
        self.pairs.push((function.kind, 0));
        let (start_ns, end_ns) = (call.start_ns.max(0) as u64, end_ns as u64);
        for link in links {
            let &Link::Message(end, number, message) = link else { continue };
            // Extrae's choice of moments.
            let (logical_ns, physical_ns) = match end {
                _ if message.recv_ns.is_none() => {
                    self.unreceived += u64::from(end == End::Send);
                    continue;
                }
                End::Send if function.named.class() == Some(Class::SendReceive) => {
                    (start_ns, start_ns)
                }
                End::Send | End::Receive => (start_ns, end_ns),
                End::SendDone => continue,
                End::Post if function.named.is_nonblocking() => (end_ns, 0),
                End::Post => (start_ns, 0),
            };
            let size_or_tag = if end == End::Send { message.bytes } else { message.tag as u64 };
            let words =
                [call.rank.0.into(), call.thread.into(), logical_ns, physical_ns, size_or_tag];
            self.ends.push_words(0, (number.cast_signed(), end as i64), &words);
        }
    }

    fn sample(&mut self, tree: &CallTree, sample: &Sample) {
        let extras = SampleExtra::of(sample);
        self.pairs
            .extend(extras.map(|(extra, value)| (number::SAMPLE_EXTRA + extra as u64, value)));
        let path = || self.legend.sample(&Vec::from_iter(tree.path(sample.frame).copied()));
        self.pairs.extend_from_slice(self.paths.entry(sample.frame).or_insert_with(path));
    }

    fn device(&mut self, thread: u32, row: &DeviceEvent, begins: bool) {
        let (kind, value) = self.legend.device(row);
        if !begins {
            self.threads[thread as usize].states.pop();
            return self.pairs.push((kind, 0));
        }
        self.pairs.push((kind, value));
        self.pairs.extend(
            DeviceExtra::of(row).map(|(extra, value)| (number::DEVICE_EXTRA + extra as u64, value)),
        );
        self.pairs.extend(
            row.site
                .filter(|_| row.kind.is_call())
                .and_then(|site| self.sites.get(&site))
                .into_iter()
                .flatten(),
        );
        let state = match row.kind {
            DeviceKind::Kernel => state::RUNNING,
            DeviceKind::Copy => state::MEMORY_TRANSFER,
            DeviceKind::Communication | DeviceKind::Wait => state::SYNCHRONISATION,
            DeviceKind::Launch => state::FORK_JOIN,
        };
        self.push_state(thread, Some(state));
    }

    fn region(&mut self, region: &Region, begins: bool) {
        let synchronising = |kind, value| (Some((kind, value)), Some(state::SYNCHRONISATION));
        let (event, new) = match (region.kind.as_str(), region.name.as_str()) {
            (Region::OPENMP, Region::PARALLEL) => {
                let value = if begins { 3 } else { 0 };
                self.pairs.extend((region.thread == 0).then_some((number::PARALLEL, value)));
                (Some((number::PARALLEL_BODY, 1)), Some(state::RUNNING))
            }
            (Region::OPENMP, Region::BARRIER) => synchronising(number::BARRIER, 1),
            (Region::OPENMP, Region::TASKWAIT) => synchronising(number::TASKWAIT, 1),
            (Region::OPENMP, Region::CRITICAL) => synchronising(number::CRITICAL, number::LOCKING),
            (Region::OPENMP, Region::TASK) => (Some((number::TASK, 1)), Some(state::RUNNING)),
            (Region::OPENMP, Region::FORK) => (None, Some(state::FORK_JOIN)),
            (Region::TRACER, Region::ENDED) => (None, Some(state::NOT_CREATED)),
            (Region::TRACER, Region::FLUSH) => (Some((number::FLUSH, 1)), None),
            (Region::TRACER, Region::PAUSED) => (None, Some(state::PAUSED)),
            (Region::STATE, name) => {
                let known = state::NAMES.iter().find(|&&(_, known)| known == name);
                (None, Some(known.map_or(state::OTHER, |&(state, _)| state)))
            }
            _ => (Some((number::USER_FUNCTION, self.legend.regions.number(region.name, 1))), None),
        };
        self.pairs.extend(event.map(|(kind, value)| (kind, if begins { value } else { 0 })));
        if begins {
            self.push_state(region.thread, new);
        } else {
            self.threads[region.thread as usize].states.pop();
        }
    }

    fn join_messages(&mut self, ends: &Sorter, lines: &Sorter) -> Result<(), TraceError> {
        let mut sorted = ends.read(0);
        let (mut send, mut post) = (None, None);
        while let Some(((number, end), mut words)) = sorted.next()? {
            let [rank, thread, logical_ns, physical_ns, size_or_tag] = words.take();
            let place = self.layout.place((Rank(rank as u32), thread as u32));
            if end == End::Send as i64 {
                send = Some((number, place, logical_ns, physical_ns, size_or_tag));
            } else if end == End::Post as i64 {
                post = Some((number, logical_ns));
            } else if let Some((sent, sender, sent_ns, left_ns, bytes)) = send
                && sent == number
            {
                let posted_ns = match post {
                    Some((posted, posted_ns)) if posted == number => posted_ns,
                    _ => logical_ns,
                };
                let receive = [posted_ns, physical_ns, bytes, size_or_tag];
                let rest = [left_ns].into_iter().chain(place).chain(receive);
                push_line(&mut self.lines, MESSAGE_RECORD, sender, sent_ns.cast_signed(), rest);
                lines.add_if_full(&mut self.lines)?;
                self.exported.messages += 1;
            }
        }
        Ok(())
    }
}
