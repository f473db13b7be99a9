//! Perfetto's protobuf: a process for each rank, a track for each thread, and messages as flows.

mod schema;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use indexmap::IndexSet;
use rankscope_trace::rows::{Call, State, StateSource};
use rankscope_trace::{Name, Rank, TraceError};
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::schema::{
    Annotation, Descriptor, InternedData, InternedName, Packet, Process, Thread, TrackEvent,
};
use crate::Exported;
use crate::export::{End, Event, Link, Walk, frames, series_name};

const SLICE_BEGIN: i32 = 1;
const SLICE_END: i32 = 2;
const COUNTER: i32 = 4;
const STATE_CLEARED: u32 = 1;
const NEEDS_STATE: u32 = 2;
const FULL_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Encoder {
    bytes: Vec<u8>,
    sites: FxHashMap<u32, String>,
    names: IndexSet<Name, FxBuildHasher>,
    /// The last track's number; and of this rank, its own and those of its counters.
    tracks: u64,
    process: u64,
    counters: FxHashMap<(StateSource, Name), u64>,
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
            Event::Start => encoder.start(rank, walk.threads(rank)),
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

    fn start(&mut self, rank: Rank, threads: u32) {
        // A thread whose number is its process's counts as the main one.
        let pid = self.tracks as i32 + 2;
        let process = Some(Process { pid, process_name: format!("rank {rank}") });
        self.process = self.track(Descriptor { process, ..Descriptor::default() });
        self.counters.clear();
        for number in 0..threads.cast_signed() {
            let thread =
                Some(Thread { pid, tid: pid + number, thread_name: format!("thread {number}") });
            self.track(Descriptor { thread, parent_uuid: self.process, ..Descriptor::default() });
        }
    }

    fn add(&mut self, thread: u32, time_ns: i64, event: Event) {
        let track_uuid = self.process + 1 + u64::from(thread);
        let mut out = TrackEvent { r#type: SLICE_END, track_uuid, ..TrackEvent::default() };
        let mut interned_data = None;
        match event {
            Event::Start | Event::Finish => return,
            Event::Enter(call, links) => {
                interned_data = self.begin(&mut out, call.function, "mpi");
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
                interned_data = self.begin(&mut out, region.name, &region.kind);
                out.debug_annotations.extend(self.site(region.site));
            }
            Event::End(_) => {}
            Event::Value(state) => {
                out.r#type = COUNTER;
                out.track_uuid = self.counter(state);
                out.counter_value = Some(state.value);
            }
        }
        self.packet(Packet {
            timestamp: Some(time_ns.max(0).cast_unsigned()),
            track_event: Some(out),
            interned_data,
            sequence_flags: NEEDS_STATE,
            ..Packet::default()
        });
    }

    /// Returns the name's definition, the first time.
    fn begin(&mut self, out: &mut TrackEvent, name: Name, category: &str) -> Option<InternedData> {
        let (index, is_new) = self.names.insert_full(name);
        out.r#type = SLICE_BEGIN;
        out.name_iid = index as u64 + 1;
        out.categories = vec![category.to_owned()];
        is_new.then(|| InternedData {
            event_names: vec![InternedName { iid: out.name_iid, name: name.to_string() }],
        })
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
        let annotation = |(name, number): (&str, Option<i64>)| {
            Some(Annotation { int_value: Some(number?), name: name.into(), string_value: None })
        };
        numbers.into_iter().filter_map(annotation).chain(self.site(call.site)).collect()
    }
}
