"""Prints the samples of an export, as nanoseconds by rank, thread, state and call path."""

import collections
import gzip
import json
import pathlib
import re
import subprocess
import sys

PPROF_SCHEMA = "/usr/share/gocode/src/github.com/google/pprof/proto"


def read_pprof(path):
    from google.protobuf import descriptor_pb2, message_factory

    subprocess.run(["protoc", "-I", PPROF_SCHEMA, "-o", "pprof.pb", "profile.proto"], check=True)
    files = descriptor_pb2.FileDescriptorSet.FromString(pathlib.Path("pprof.pb").read_bytes()).file
    schema = message_factory.GetMessages(files)["perftools.profiles.Profile"]
    profile = schema.FromString(gzip.decompress(path.read_bytes()))
    text = profile.string_table
    assert text[0] == ""
    assert [text[it.type] for it in profile.sample_type] == ["samples", "cpu", "blocked"]
    names = {it.id: text[it.name] for it in profile.function}
    functions = {it.id: names[it.line[0].function_id] for it in profile.location}
    for sample in profile.sample:
        labels = {text[it.key]: it.num for it in sample.label}
        frames = [functions[it] for it in reversed(sample.location_id)]
        for state, ns in zip(["running", "blocked"], sample.value[1:]):
            yield labels["rank"], labels["thread"], state, frames, ns


def read_firefox(path):
    for thread in json.loads(path.read_text())["threads"]:
        for table in thread.values():
            if isinstance(table, dict):
                assert all(len(it) == table["length"] for it in table.values() if type(it) is list)
        samples, stacks = thread["samples"], thread["stackTable"]
        assert samples["time"] == sorted(samples["time"]) and samples["weightType"] == "tracing-ms"
        paths = []
        for prefix, frame in zip(stacks["prefix"], stacks["frame"]):
            name = thread["funcTable"]["name"][thread["frameTable"]["func"][frame]]
            paths.append([*([] if prefix is None else paths[prefix]), thread["stringArray"][name]])
        rank, number = re.findall(r"\d+", thread["name"])
        for stack, ms in zip(samples["stack"], samples["weight"]):
            *outer, leaf = frames = paths[stack]
            state, frames = ("blocked", outer) if leaf == "(blocked)" else ("running", frames)
            yield rank, number, state, frames, round(ms * 1e6)


def read_perfetto(path):
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

    tracks, names, functions, paths, mappings = {}, {}, {}, {}, set()
    for packet in Trace.FromString(path.read_bytes()).packet:
        new, event = packet.interned_data, packet.track_event
        tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        names.update((it.iid, it.str.decode()) for it in new.function_names)
        mappings.update(it.iid for it in new.mappings)
        assert all(it.mapping_id in mappings for it in new.frames)
        functions.update((it.iid, names[it.function_name_id]) for it in new.frames)
        paths.update((it.iid, [functions[iid] for iid in it.frame_ids]) for it in new.callstacks)
        if event.HasField("callstack_iid"):
            track = tracks[event.track_uuid]
            _, rank = tracks[track.parent_uuid].process.process_name.split()
            _, thread, state = track.name.replace(":", "").split()
            yield rank, thread, state, paths[event.callstack_iid], round(event.callstack_weight)


readers = {"pprof": read_pprof, "firefox": read_firefox, "perfetto": read_perfetto}
times: collections.Counter[str] = collections.Counter()
for rank, thread, state, frames, ns in readers[sys.argv[1]](pathlib.Path(sys.argv[2])):
    times[f"{rank} {thread} {state} {' > '.join(frames)}"] += ns
print(json.dumps(+times))
