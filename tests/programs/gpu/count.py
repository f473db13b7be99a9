"""Counts a GPU's work in PyTorch's files or an OTF2 archive, without rankscope.

For PyTorch's, it adds HolisticTraceAnalysis's split of each GPU's time.
"""

import collections
import gzip
import json
import re
import subprocess
import sys
from pathlib import Path


def idle_after_launch(events):
    """The seconds in which the GPU idled though its next work was launched over 50 us ago."""
    calls = [event for event in events if event.get("cat") == "cuda_runtime"]
    launched = {call["args"]["correlation"]: call["ts"] + call["dur"] + 50 for call in calls}
    kinds = ("kernel", "gpu_memcpy", "gpu_memset")
    work = sorted((event for event in events if event.get("cat") in kinds), key=lambda e: e["ts"])
    idle, free = 0, work[0]["ts"]
    for event in work:
        idle += max(0, event["ts"] - max(free, launched[event["args"]["correlation"]]))
        free = max(free, event["ts"] + event["dur"])
    return idle / 1e6


def of_pytorch(paths):
    from hta.trace_analysis import TraceAnalysis

    kernels = collections.defaultdict(lambda: [0, 0.0])
    queued = 0
    for path in paths:
        events = json.loads(gzip.decompress(Path(path).read_bytes()))["traceEvents"]
        queued += idle_after_launch(events)
        for event in events:
            if event.get("cat") == "kernel":
                kernels[event["name"]][0] += 1
                kernels[event["name"]][1] += event["dur"] / 1e6
    files = dict(enumerate(paths))
    analysis = TraceAnalysis(
        trace_files=files, trace_dir=str(Path(paths[0]).parent), include_last_profiler_step=True
    )
    split = analysis.get_temporal_breakdown(visualize=False)
    shares = split[["compute_time_pctg", "non_compute_time_pctg", "idle_time_pctg"]]
    return {"kernels": kernels, "queued_s": queued, "split": shares.values.tolist()}


def of_otf2(anchor):
    def printed(*flags):
        return subprocess.check_output(["otf2-print", *flags, anchor], text=True)

    definitions = printed("-G")
    rate = int(re.search(r"Ticks per Seconds: (\d+)", definitions)[1])
    streams = re.findall(r"LOCATION +(\d+) .*ACCELERATOR_STREAM", definitions)
    totals = {"kernels": [0, 0.0], "copies": [0, 0.0]}
    for record, location, tick in re.findall(r"(?m)^([A-Z_]+) +(\d+) +(\d+) ", printed()):
        if location in streams and record != "RMA_WIN_CREATE" and record != "RMA_WIN_DESTROY":
            total = totals["copies" if record.startswith("RMA") else "kernels"]
            begins = record in ("ENTER", "RMA_PUT", "RMA_GET")
            total[0] += begins
            total[1] = int(total[1]) + (-int(tick) if begins else int(tick))
    return {name: [count, ticks / rate] for name, (count, ticks) in totals.items()}


files = sys.argv[1:]
result = of_otf2(files[0]) if files[0].endswith(".otf2") else of_pytorch(files)
Path("counted.json").write_text(json.dumps(result))
