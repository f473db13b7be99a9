"""Prints what the peers' own readers find in an export: `perfetto`, `paraver` or `csv`."""

import collections
import csv
import json
import pathlib
import sys


def read_perfetto(path):
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    trace = Trace.FromString(path.read_bytes())
    names, tracks, depths, times = {}, {}, collections.Counter(), collections.Counter()
    slices = collections.defaultdict(collections.Counter)
    starts, ends, values = {}, {}, 0
    for packet in trace.packet:
        names.update((it.iid, it.name) for it in packet.interned_data.event_names)
        if packet.HasField("track_descriptor"):
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        if not packet.HasField("track_event"):
            continue
        event, track = packet.track_event, packet.track_event.track_uuid
        if event.type == TrackEvent.TYPE_COUNTER:
            assert tracks[track].HasField("counter")
            values += 1
            continue
        if event.type == TrackEvent.TYPE_INSTANT:
            continue
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            slices[event.categories[0]][names[event.name_iid]] += 1
        depths[track] += 1 if event.type == TrackEvent.TYPE_SLICE_BEGIN else -1
        assert depths[track] >= 0 and packet.timestamp >= times[track]
        times[track] = packet.timestamp
        starts.update((flow, packet.timestamp) for flow in event.flow_ids)
        ends.update((flow, packet.timestamp) for flow in event.terminating_flow_ids)
    assert not any(depths.values()) and starts.keys() == ends.keys()
    assert all(starts[flow] <= ends[flow] for flow in starts)
    threads = sum(track.HasField("thread") for track in tracks.values())
    return {**slices, "threads": threads, "messages": len(starts), "values": values}


def read_paraver(path):
    from pypop.prv import PRV

    trace = PRV(str(path))

    def entered(types):
        rows = trace.event[trace.event.event.isin(types) & (trace.event.value != 0)]
        return collections.Counter(trace.event_vals[k][v] for k, v in zip(rows.event, rows.value))

    states = trace.state.reset_index().sort_values(["task", "thread", "time"])
    for _, own in states.groupby(["task", "thread"]):
        assert (own.time.values[1:] == own.endtime.values[:-1]).all()
    return {
        "mpi": entered(range(50000001, 50000006)),
        "user": entered([60000019]),
        "barriers": sum(entered([60000005]).values()),
        "threads": sum(trace.metadata.threads_per_process),
    }


def read_csv(path):
    def rows(table):
        with open(path / f"{table}.csv", newline="") as file:
            return list(csv.DictReader(file))

    return {
        "mpi": collections.Counter(row["function"] for row in rows("calls")),
        "user": collections.Counter(it["name"] for it in rows("regions") if it["kind"] == "user"),
        "messages": len(rows("messages")),
    }


readers = {"perfetto": read_perfetto, "paraver": read_paraver, "csv": read_csv}
print(json.dumps(readers[sys.argv[1]](pathlib.Path(sys.argv[2]))))
