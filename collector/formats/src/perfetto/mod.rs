//! Perfetto's protobuf: a process for each rank, a track for each thread, and messages as flows.

mod schema;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use rankscope_trace::rows::{Call, Region, State};
use rankscope_trace::{Label, Rank, TraceError};
use rustc_hash::FxHashMap;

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

struct Writer<'a> {
    walk: &'a Walk<'a>,
    path: &'a Path,
    file: BufWriter<File>,
    buffer: Vec<u8>,
    sites: FxHashMap<u32, String>,
    names: FxHashMap<Label, u64>,
    /// The last track's number; and of this rank, its own and those of its counters.
    tracks: u64,
    process: u64,
    counters: FxHashMap<(u8, Label), u64>,
    exported: Exported,
    unreceived: u64,
}

pub fn export(walk: &Walk, path: &Path) -> Result<Exported, TraceError> {
    let file = BufWriter::with_capacity(
        1 << 20,
        File::create(path).map_err(|cause| TraceError::write(path, cause))?,
    );
    let sites = frames(walk.trace)?
        .into_iter()
        .map(|(site, frames)| (site, frames[0].location()))
        .collect();
    let (buffer, names, tracks, process, counters, exported, unreceived) = Default::default();
    let mut writer = Writer {
        walk,
        path,
        file,
        buffer,
        sites,
        names,
        tracks,
        process,
        counters,
        exported,
        unreceived,
    };
    writer.write(Packet { sequence_flags: STATE_CLEARED, ..Packet::default() })?;
    walk.run(|rank, thread, time_ns, event| writer.add(rank, thread, time_ns, event))?;
    writer.file.flush().map_err(|cause| TraceError::write(path, cause))?;
    let mut exported = writer.exported;
    exported.lose(
        writer.unreceived + walk.unlinked,
        "flows for messages whose send or receive is not in the trace",
    );
    exported
        .lost
        .push("communicators, and the links between the members of a collective".to_owned());
    Ok(exported)
}

impl Writer<'_> {
    fn write(&mut self, packet: Packet) -> Result<(), TraceError> {
        self.buffer.clear();
        prost::encoding::message::encode(
            1,
            &Packet { trusted_packet_sequence_id: 1, ..packet },
            &mut self.buffer,
        );
        self.file.write_all(&self.buffer).map_err(|cause| TraceError::write(self.path, cause))
    }

    fn track(&mut self, descriptor: Descriptor) -> Result<u64, TraceError> {
        self.tracks += 1;
        let track_descriptor = Some(Descriptor { uuid: self.tracks, ..descriptor });
        self.write(Packet { track_descriptor, ..Packet::default() }).map(|()| self.tracks)
    }

    fn start(&mut self, rank: Rank) -> Result<(), TraceError> {
        // A thread whose number is its process's counts as the main one.
        let pid = self.tracks as i32 + 2;
        let process = Some(Process { pid, process_name: format!("rank {rank}") });
        self.process = self.track(Descriptor { process, ..Descriptor::default() })?;
        self.counters.clear();
        (0..self.walk.threads(rank).cast_signed()).try_for_each(|number| {
            let thread =
                Some(Thread { pid, tid: pid + number, thread_name: format!("thread {number}") });
            self.track(Descriptor { thread, parent_uuid: self.process, ..Descriptor::default() })
                .map(drop)
        })
    }

    fn add(
        &mut self,
        rank: Rank,
        thread: u32,
        time_ns: i64,
        event: Event,
    ) -> Result<(), TraceError> {
        let flows = |links: &[Link], wanted: End| -> Vec<u64> {
            let flow = |link: &Link| match *link {
                Link::Message(end, number, it) if end == wanted && it.recv_ns.is_some() => {
                    Some(number)
                }
                _ => None,
            };
            links.iter().filter_map(flow).collect()
        };
        let plain = TrackEvent {
            r#type: SLICE_END,
            track_uuid: self.process + 1 + u64::from(thread),
            ..TrackEvent::default()
        };
        let begin = |category: &str, debug_annotations| TrackEvent {
            r#type: SLICE_BEGIN,
            track_uuid: plain.track_uuid,
            categories: vec![category.to_owned()],
            debug_annotations,
            ..TrackEvent::default()
        };
        let (name, mut event) = match event {
            Event::Start => return self.start(rank),
            Event::Finish => return Ok(()),
            Event::Enter(call, links) => {
                let (flow_ids, sends) = (
                    flows(links, End::Send),
                    links.iter().filter(|it| matches!(it, Link::Message(End::Send, ..))),
                );
                self.unreceived += (sends.count() - flow_ids.len()) as u64;
                self.exported.messages += flow_ids.len() as u64;
                self.exported.calls += 1;
                (Some(call.function), TrackEvent { flow_ids, ..begin("mpi", self.details(call)) })
            }
            // An arrow points from the earlier event to the later, and a receive may begin before its send.
            Event::Leave(_, links) => {
                (None, TrackEvent { terminating_flow_ids: flows(links, End::Receive), ..plain })
            }
            Event::Begin(&Region { name, kind, site, .. }) => {
                (Some(name), begin(&kind, Vec::from_iter(self.site(site))))
            }
            Event::End(_) => (None, plain),
            Event::Value(state) => (
                None,
                TrackEvent {
                    r#type: COUNTER,
                    track_uuid: self.counter(state)?,
                    counter_value: Some(state.value),
                    ..plain
                },
            ),
        };
        let (next, mut interned_data) = (self.names.len() as u64 + 1, None);
        if let Some(name) = name {
            event.name_iid = *self.names.entry(name).or_insert_with(|| {
                interned_data = Some(InternedData {
                    event_names: vec![InternedName { iid: next, name: name.to_string() }],
                });
                next
            });
        }
        let timestamp = Some(time_ns.max(0).cast_unsigned());
        self.write(Packet {
            timestamp,
            track_event: Some(event),
            interned_data,
            sequence_flags: NEEDS_STATE,
            ..Packet::default()
        })
    }

    fn counter(&mut self, state: &State) -> Result<u64, TraceError> {
        let key = (state.source as u8, state.name);
        if let Some(&track) = self.counters.get(&key) {
            return Ok(track);
        }
        let track = self.track(Descriptor {
            name: series_name(state),
            parent_uuid: self.process,
            counter: Some(()),
            ..Descriptor::default()
        })?;
        Ok(*self.counters.entry(key).or_insert(track))
    }

    fn site(&self, site: Option<u32>) -> Option<Annotation> {
        Some(Annotation {
            name: "site".into(),
            string_value: Some(self.sites.get(&site?)?.clone()),
            int_value: None,
        })
    }

    fn details(&self, call: &Call) -> Vec<Annotation> {
        let signed = |value: Option<u64>| value.map(u64::cast_signed);
        let numbers = [
            ("bytes", signed(Some(call.bytes).filter(|&it| it > 0))),
            ("peer", call.peer.map(i64::from)),
            ("tag", call.tag.map(i64::from)),
            ("polls", signed(Some(call.count).filter(|&it| it > 1))),
            ("error", call.error.map(i64::from)),
            ("never_returned", call.duration_ns.is_none().then_some(1)),
            ("cpu_ns_before", signed(call.cpu_ns)),
            ("context_switches_before", signed(call.context_switches)),
            ("instructions_before", signed(call.instructions)),
            ("cycles_before", signed(call.cycles)),
        ];
        let given = numbers.into_iter().filter(|it| it.1.is_some());
        given
            .map(|(name, int_value)| Annotation {
                name: name.into(),
                int_value,
                string_value: None,
            })
            .chain(self.site(call.site))
            .collect()
    }
}
