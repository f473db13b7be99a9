//! Perfetto's protobuf: a process for each rank, a track for each thread, and messages as flows.
//! Samples and file access have tracks of their own.

mod schema;
mod stacks;

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::fs::File;
use std::io::Write;
use std::path::Path;

use prost::Message;
use rankscope_trace::rows::{Call, DeviceEvent, Io, Sample, State, StateSource, ThreadState};
use rankscope_trace::{CallTree, Name, Rank, Stream, TraceError};
use rustc_hash::FxHashMap;

use self::schema::{Annotation, Descriptor, InternedData, Packet, Process, Thread, TrackEvent};
use self::stacks::{Names, Stacks};
use crate::Exported;
use crate::export::{End, Event, Link, Walk, frames, series_name};

const SLICE_BEGIN: i32 = 1;
const SLICE_END: i32 = 2;
const INSTANT: i32 = 3;
const COUNTER: i32 = 4;
const STATE_CLEARED: u32 = 1;
const NEEDS_STATE: u32 = 2;
const FULL_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Encoder {
    bytes: Vec<u8>,
    sites: FxHashMap<u32, String>,
    names: Names,
    stacks: Stacks,
    /// What the next event is the first to use.
    new: InternedData,
    /// The last track's number; and of this rank, its own and those of its counters.
    tracks: u64,
    process: u64,
    counters: FxHashMap<(StateSource, Name), u64>,
    sample_tracks: FxHashMap<(u32, ThreadState), u64>,
    /// By thread, each with the end of its last slice. Slices on one track may not overlap.
    io_tracks: FxHashMap<u32, BinaryHeap<Reverse<(i64, u64)>>>,
    exported: Exported,
    unreceived: u64,
}

pub fn export(walk: &Walk, path: &Path) -> Result<Exported, TraceError> {
    let failed = |cause| TraceError::write(path, cause);
    let mut file = File::create(path).map_err(failed)?;
    let sites = frames(walk.trace)?.into_iter().map(|(site, frames)| (site, frames[0].location()));
    let mut encoder = Encoder { sites: sites.collect(), ..Encoder::default() };
    encoder.packet(Packet { sequence_flags: STATE_CLEARED, ..Packet::default() });
    walk.run(|rank, thread, time_ns, event| {
        match event {
            Event::Start => encoder.start(rank, walk.threads(rank), walk.streams(rank)),
            Event::Sample(sample) => encoder.sample(walk.tree, sample),
            Event::Io(io) => encoder.io(io),
            event => encoder.add(thread, time_ns, event),
        }
        if encoder.bytes.len() >= FULL_BYTES {
            file.write_all(encoder.bytes.drain(..).as_slice()).map_err(failed)?;
        }
        Ok::<_, TraceError>(())
    })?;
    file.write_all(&encoder.bytes).map_err(failed)?;
    let Encoder { mut exported, unreceived, .. } = encoder;
    exported.lose(
        unreceived + walk.unlinked,
        "flows for messages whose send or receive is not in the trace",
    );
    exported.lost.push("communicators, the callers of a call site, and the links between the members of a collective".into());
    Ok(exported)
}

/// The numbers of the messages with that end here; `None` for one that was never received.
fn flows(links: &[Link], wanted: End) -> impl Iterator<Item = Option<u64>> {
    links.iter().filter_map(move |link| match *link {
        Link::Message(end, number, message) if end == wanted => {
            Some(message.recv_ns.map(|_| number))
        }
        _ => None,
    })
}

/// From a launch to its work. Its number is above any message's.
fn launch_flow(row: &DeviceEvent) -> Option<u64> {
    Some(1 << 62 | u64::from(row.rank.0) << 40 | row.correlation? & ((1 << 40) - 1))
}

impl Encoder {
    fn packet(&mut self, packet: Packet) {
        let packet = Packet { trusted_packet_sequence_id: 1, ..packet };
        prost::encoding::message::encode(1, &packet, &mut self.bytes);
    }

    fn track(&mut self, descriptor: Descriptor) -> u64 {
        self.tracks += 1;
        let track_descriptor = Some(Descriptor { uuid: self.tracks, ..descriptor });
        self.packet(Packet { track_descriptor, ..Packet::default() });
        self.tracks
    }

    fn start(&mut self, rank: Rank, threads: u32, streams: &[Stream]) {
        // A thread whose number is its process's counts as the main one.
        let pid = self.tracks as i32 + 2;
        let process = Some(Process { pid, process_name: format!("rank {rank}") });
        self.process = self.track(Descriptor { process, ..Descriptor::default() });
        self.counters.clear();
        self.sample_tracks.clear();
        self.io_tracks.clear();
        for number in 0..threads.cast_signed() {
            let thread =
                Some(Thread { pid, tid: pid + number, thread_name: format!("thread {number}") });
            self.track(Descriptor { thread, parent_uuid: self.process, ..Descriptor::default() });
        }
        for Stream { device, id } in streams {
            let name = format!("{device}: stream {id}");
            self.track(Descriptor { name, parent_uuid: self.process, ..Descriptor::default() });
        }
    }

    fn add(&mut self, thread: u32, time_ns: i64, event: Event) {
        let track_uuid = self.process + 1 + u64::from(thread);
        let mut out = TrackEvent { r#type: SLICE_END, track_uuid, ..TrackEvent::default() };
        match event {
            Event::Start | Event::Finish | Event::Sample(_) | Event::Io(_) => return,
            Event::Enter(call, links) => {
                self.name(&mut out, SLICE_BEGIN, call.function, "mpi");
                out.debug_annotations = self.details(call);
                out.flow_ids.extend(flows(links, End::Send).flatten());
                self.unreceived += flows(links, End::Send).filter(Option::is_none).count() as u64;
                self.exported.messages += out.flow_ids.len() as u64;
                self.exported.calls += 1;
            }
            // An arrow points from the earlier event to the later, and a receive may begin before its send.
            Event::Leave(_, links) => {
                out.terminating_flow_ids.extend(flows(links, End::Receive).flatten())
            }
            Event::Begin(region) => {
                self.name(&mut out, SLICE_BEGIN, region.name, &region.kind);
                out.debug_annotations.extend(self.site(region.site));
            }
            Event::Device(row, true) => {
                self.name(&mut out, SLICE_BEGIN, row.name, row.kind.name());
                let bytes = annotations([("bytes", (row.bytes > 0).then_some(row.bytes as i64))]);
                out.debug_annotations.extend(bytes.chain(self.site(row.site)));
                out.flow_ids.extend(launch_flow(row));
            }
            Event::End(_) | Event::Device(_, false) => {}
            Event::Value(state) => {
                out.r#type = COUNTER;
                out.track_uuid = self.counter(state);
                out.counter_value = Some(state.value);
            }
        }
        self.event(time_ns, out);
    }

    fn event(&mut self, time_ns: i64, event: TrackEvent) {
        let interned_data = Some(std::mem::take(&mut self.new)).filter(|new| new.encoded_len() > 0);
        self.packet(Packet {
            timestamp: Some(time_ns.max(0).cast_unsigned()),
            track_event: Some(event),
            interned_data,
            sequence_flags: NEEDS_STATE,
            ..Packet::default()
        });
    }

    fn name(&mut self, out: &mut TrackEvent, r#type: i32, name: Name, category: &str) {
        out.r#type = r#type;
        out.name_iid = self.names.iid(name, &mut self.new.event_names);
        out.categories = vec![category.to_owned()];
    }

    /// A further track of the thread's. The viewer shows those of one name as one.
    fn side_track(&mut self, thread: u32, what: &str) -> u64 {
        let name = format!("thread {thread}: {what}");
        self.track(Descriptor { name, parent_uuid: self.process, ..Descriptor::default() })
    }

    fn sample(&mut self, tree: &CallTree, sample: &Sample) {
        let Some(leaf) = tree.get(sample.frame) else { return };
        let (key, state) = ((sample.thread, sample.state), sample.state.name());
        let known = self.sample_tracks.get(&key).copied();
        let track_uuid = known.unwrap_or_else(|| self.side_track(sample.thread, state));
        self.sample_tracks.insert(key, track_uuid);
        let count = Some(sample.count.cast_signed()).filter(|&count| count > 1);
        let mut out = TrackEvent {
            track_uuid,
            callstack_iid: self.stacks.iid(tree, sample.frame, &mut self.new),
            callstack_weight: Some(sample.duration_ns as f64),
            debug_annotations: annotations([("samples", count)]).collect(),
            ..TrackEvent::default()
        };
        self.name(&mut out, INSTANT, leaf.function, state);
        self.event(sample.time_ns, out);
    }

    fn io(&mut self, io: &Io) {
        let lanes = self.io_tracks.entry(io.thread).or_default();
        let free = lanes.peek_mut().filter(|first| first.0.0 <= io.start_ns).map(PeekMut::pop);
        let track_uuid = free.map_or_else(|| self.side_track(io.thread, "files"), |lane| lane.0.1);
        self.io_tracks.entry(io.thread).or_default().push(Reverse((io.end_ns(), track_uuid)));
        let numbers = annotations([
            ("bytes", Some(io.bytes.cast_signed()).filter(|&bytes| bytes > 0)),
            ("offset", io.offset.map(u64::cast_signed)),
            ("operations", Some(io.count.cast_signed()).filter(|&count| count > 1)),
            ("ns_inside", io.span_ns.and(Some(io.duration_ns))),
            ("in_mpi", io.in_mpi.then_some(1)),
        ]);
        let debug_annotations = numbers.chain(self.site(io.site)).collect();
        let mut out = TrackEvent { track_uuid, debug_annotations, ..TrackEvent::default() };
        let name = format!("{} {}", io.operation.name(), io.path.as_str());
        self.name(&mut out, SLICE_BEGIN, name.into(), "io");
        self.event(io.start_ns, out);
        let end = TrackEvent { r#type: SLICE_END, track_uuid, ..TrackEvent::default() };
        self.event(io.end_ns(), end);
    }

    fn counter(&mut self, state: &State) -> u64 {
        let key = (state.source, state.name);
        if let Some(&track) = self.counters.get(&key) {
            return track;
        }
        let track = self.track(Descriptor {
            name: series_name(state),
            parent_uuid: self.process,
            counter: Some(()),
            ..Descriptor::default()
        });
        *self.counters.entry(key).or_insert(track)
    }

    fn site(&self, site: Option<u32>) -> Option<Annotation> {
        let string_value = Some(self.sites.get(&site?)?.clone());
        Some(Annotation { name: "site".into(), string_value, int_value: None })
    }

    fn details(&self, call: &Call) -> Vec<Annotation> {
        let signed = |value: Option<u64>| value.map(u64::cast_signed);
        let numbers = [
            ("bytes", signed(Some(call.bytes).filter(|&bytes| bytes > 0))),
            ("peer", call.peer.map(i64::from)),
            ("tag", call.tag.map(i64::from)),
            ("polls", signed(Some(call.count).filter(|&polls| polls > 1))),
            ("error", call.error.map(i64::from)),
            ("never_returned", call.duration_ns.is_none().then_some(1)),
            ("cpu_ns_before", signed(call.cpu_ns)),
            ("context_switches_before", signed(call.context_switches)),
            ("instructions_before", signed(call.instructions)),
            ("cycles_before", signed(call.cycles)),
        ];
        annotations(numbers).chain(self.site(call.site)).collect()
    }
}

fn annotations<const N: usize>(
    numbers: [(&'static str, Option<i64>); N],
) -> impl Iterator<Item = Annotation> {
    numbers.into_iter().filter_map(|(name, number)| {
        Some(Annotation { int_value: Some(number?), name: name.into(), string_value: None })
    })
}
