//! Writes a Paraver trace. Its lines are made rank by rank, and then sorted by time.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use rankscope_calls::Class;
use rankscope_trace::rows::{Call, Region};
use rankscope_trace::{Rank, TraceError};
use rustc_hash::{FxHashMap, FxHashSet};

use super::companion;
use super::layout::Layout;
use super::legend::Legend;
use super::numbers::{self as number, state};
use crate::Exported;
use crate::export::{Comms, End, Event, Link, Walk, frames, series_name};
use crate::extras::Extra;
use crate::sorter::{Batch, Sorter};

#[derive(Default)]
struct Thread {
    /// The innermost last; the first is that between calls and regions.
    states: Vec<u64>,
    /// The state that is not written yet, and its start.
    current: (u64, i64),
}

struct Writer<'a> {
    walk: &'a Walk<'a>,
    layout: &'a Layout,
    comms: &'a Comms,
    legend: Legend,
    sites: FxHashMap<u32, Vec<(u64, u64)>>,
    /// The threads of OpenMP's teams.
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
    let (layout, comms) = (&Layout::of(walk), &Comms::of(walk.trace)?);
    let (lines, ends) = (Sorter::create_in(walk.scratch)?, Sorter::create_in(walk.scratch)?);
    let (mut legend, mut workers) = (Legend::default(), FxHashSet::default());
    let sites =
        frames(walk.trace)?.iter().map(|(&site, frames)| (site, legend.site(frames))).collect();
    walk.trace.table::<Region>()?.scan(Some(&["rank", "thread", "kind"]), |it| {
        workers.extend((it.kind == Region::OPENMP && it.thread > 0).then_some((it.rank, it.thread)))
    })?;
    let (threads, batch, halves, pairs, last_ns, exported, unreceived, with_os_counters) =
        Default::default();
    let mut it = Writer {
        walk,
        layout,
        comms,
        legend,
        sites,
        workers,
        threads,
        lines: batch,
        ends: halves,
        pairs,
        last_ns,
        exported,
        unreceived,
        with_os_counters,
    };
    walk.run(|rank, thread, time_ns, event| {
        it.add((rank, thread), time_ns, event);
        lines.add_if_full(&mut it.lines)?;
        ends.add_if_full(&mut it.ends)
    })?;
    ends.add(&mut it.ends)?;
    it.join_messages(&ends, &lines)?;
    lines.add(&mut it.lines)?;

    let failed = |cause: io::Error| TraceError::write(path, cause);
    let (mut file, mut sorted) =
        (BufWriter::with_capacity(1 << 20, File::create(path).map_err(failed)?), lines.read(0));
    file.write_all(layout.header(walk.meta, it.last_ns, comms).as_bytes()).map_err(failed)?;
    while let Some((_, line)) = sorted.next()? {
        file.write_all(line.rest()).map_err(failed)?;
    }
    file.flush().map_err(failed)?;
    fs::write(companion(path, "pcf"), it.legend.text()).map_err(failed)?;
    fs::write(companion(path, "row"), layout.rows()).map_err(failed)?;

    let mut exported = it.exported;
    exported
        .lose(it.unreceived + walk.unlinked, "messages whose send or receive is not in the trace");
    exported.lose(it.with_os_counters, "the CPU time and context switches before calls");
    exported.lost.push("the communicator of a message, the call that completes a nonblocking send or collective, windows, files, and the sites of regions".to_owned());
    Ok(exported)
}

fn push_line(lines: &mut Batch, time_ns: i64, fields: impl IntoIterator<Item = u64>) {
    lines.push(0, (time_ns, 0), |bytes| {
        for field in fields {
            bytes.extend_from_slice(itoa::Buffer::new().format(field.cast_signed()).as_bytes());
            bytes.push(b':');
        }
        bytes.pop();
        bytes.push(b'\n');
    });
}

impl Writer<'_> {
    fn add(&mut self, at @ (rank, thread): (Rank, u32), time_ns: i64, event: Event) {
        self.last_ns = self.last_ns.max(time_ns);
        match event {
            Event::Start => {
                let first_state = |number| match number {
                    0 => state::RUNNING,
                    _ if self.workers.contains(&(rank, number)) => state::IDLE,
                    _ => state::NOT_CREATED,
                };
                let thread = |number| Thread {
                    states: vec![first_state(number)],
                    current: (state::NOT_CREATED, 0),
                };
                self.threads = (0..self.walk.threads(rank)).map(thread).collect();
                (0..self.walk.threads(rank))
                    .for_each(|number| self.update_state((rank, number), time_ns));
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
            Event::Value(value) => {
                let kind =
                    self.legend.series.number(series_name(value).as_str().into(), number::SERIES);
                self.pairs.push((kind, value.value.cast_unsigned()));
            }
        }
        self.update_state(at, time_ns);
        if !self.pairs.is_empty() {
            let pairs = self.pairs.drain(..).flat_map(<[u64; 2]>::from);
            push_line(
                &mut self.lines,
                time_ns,
                [2].into_iter().chain(self.layout.place(at)).chain([time_ns as u64]).chain(pairs),
            );
        }
    }

    fn update_state(&mut self, at: (Rank, u32), time_ns: i64) {
        let thread = &mut self.threads[at.1 as usize];
        let (new, (old, since_ns)) = (thread.states.last().copied(), thread.current);
        if new != Some(old) {
            thread.current = (new.unwrap_or_default(), time_ns);
            if since_ns < time_ns {
                push_line(
                    &mut self.lines,
                    since_ns,
                    [1].into_iter().chain(self.layout.place(at)).chain([
                        since_ns as u64,
                        time_ns as u64,
                        old,
                    ]),
                );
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
        let joined = links.iter().find_map(|link| match link {
            Link::Collective(false, _, part) if function.named.is_collective() => Some(part),
            _ => None,
        });
        if let Some(part) = joined {
            self.pairs.extend([
                (number::BYTES_SENT, part.bytes_sent),
                (number::BYTES_RECEIVED, part.bytes_received),
            ]);
            self.pairs.extend((part.root == Some(call.rank)).then_some((number::IS_ROOT, 1)));
            self.pairs.push((number::COMMUNICATOR, id(part.comm)));
        }
        self.pairs.extend(
            Extra::of(self.walk.meta, call, links, call.comm.map(id))
                .map(|(extra, value)| (number::EXTRA + extra as u64, value)),
        );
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
            let &Link::Message(end, number, it) = link else { continue };
            // Extrae's choice of moments.
            let words = match end {
                _ if it.recv_ns.is_none() => {
                    self.unreceived += u64::from(end == End::Send);
                    continue;
                }
                End::Send if function.named.class() == Some(Class::SendReceive) => {
                    [start_ns, start_ns, it.bytes]
                }
                End::Send => [start_ns, end_ns, it.bytes],
                End::SendDone => continue,
                End::Post => {
                    [if function.named.is_nonblocking() { end_ns } else { start_ns }, 0, 0]
                }
                End::Receive => [start_ns, end_ns, i64::from(it.tag).cast_unsigned()],
            };
            self.ends.push_words(
                0,
                (number.cast_signed(), end as i64),
                &[call.rank.0.into(), call.thread.into(), words[0], words[1], words[2]],
            );
        }
    }

    fn region(&mut self, region: &Region, begins: bool) {
        let (event, new) = match (region.kind.as_str(), region.name.as_str()) {
            (Region::OPENMP, Region::PARALLEL) => {
                self.pairs.extend(
                    (region.thread == 0).then_some((number::PARALLEL, if begins { 3 } else { 0 })),
                );
                (Some((number::PARALLEL_BODY, 1)), Some(state::RUNNING))
            }
            (Region::OPENMP, Region::BARRIER) => {
                (Some((number::BARRIER, 1)), Some(state::SYNCHRONISATION))
            }
            (Region::OPENMP, Region::TASKWAIT) => {
                (Some((number::TASKWAIT, 1)), Some(state::SYNCHRONISATION))
            }
            (Region::OPENMP, Region::CRITICAL) => {
                (Some((number::CRITICAL, number::LOCKING)), Some(state::SYNCHRONISATION))
            }
            (Region::TRACER, Region::FLUSH) => (Some((number::FLUSH, 1)), None),
            (Region::TRACER, Region::PAUSED) => (None, Some(state::PAUSED)),
            (Region::STATE, name) => (
                None,
                Some(state::NAMES.iter().find(|it| it.1 == name).map_or(state::OTHER, |it| it.0)),
            ),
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
        let (mut sorted, mut send, mut post) = (ends.read(0), None, None);
        let place =
            |[rank, thread, ..]: [u64; 5]| self.layout.place((Rank(rank as u32), thread as u32));
        while let Some(((number, end), mut words)) = sorted.next()? {
            let words = words.take::<5>();
            let own =
                |half: Option<(i64, [u64; 5])>| half.filter(|it| it.0 == number).map(|it| it.1);
            if end == End::Send as i64 {
                send = Some((number, words));
            } else if end == End::Post as i64 {
                post = Some((number, words));
            } else if let Some(sender @ [_, _, sent_ns, left_ns, bytes]) = own(send) {
                let rest = [own(post).unwrap_or(words)[2], words[3], bytes, words[4]];
                let fields = [3]
                    .into_iter()
                    .chain(place(sender))
                    .chain([sent_ns, left_ns])
                    .chain(place(words))
                    .chain(rest);
                push_line(&mut self.lines, sent_ns.cast_signed(), fields);
                lines.add_if_full(&mut self.lines)?;
                self.exported.messages += 1;
            }
        }
        Ok(())
    }
}
