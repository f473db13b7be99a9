#!/usr/bin/env python3
"""Tests `record --gpu` on a real GPU, and leaves the traces in the folder that it is given.

It needs rankscope, mpicc, mpirun and nvcc on the path, NCCL where nvcc finds it, and PyTorch and mpi4py.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parent.parent
PROGRAMS = PROJECT / "tests/programs/gpu"


def run(command: str) -> str:
    return subprocess.run(
        command, shell=True, check=True, timeout=300, stdout=subprocess.PIPE, text=True
    ).stdout


def record(trace: str, job: str, flags: str = "") -> str:
    return run(f"rankscope record --force --gpu {flags} -o {trace} -- {job} 2> {trace}.log")


def read(command: str, trace: str) -> Any:
    return json.loads(run(f"rankscope {command} --json {trace}"))


def check_findings() -> None:
    for case, kind, function in [
        ("streams", "imbalance", "collide"),
        ("graph", "imbalance", "collide"),
        ("hotter", "imbalance", "collide"),
        ("nccl", "imbalance", "collide"),
        ("host_bound", "gpu_idle", "sort_on_host"),
    ]:
        record(case, f"env {'WITH_NCCL=1' * (case == 'nccl')} mpirun -n 2 ./app {case}", "--no-io")
        first = read("analyze", case)["findings"][0]
        print(f"{case}: {first['text']}")
        assert first["kind"] == kind and first["function"].startswith(function)


def compare_with_pytorch() -> None:
    job = f"mpirun -n 1 {sys.executable} '{PROGRAMS}/train.py'"
    run(f"{job} pytorch.json")
    record("train", job)
    theirs: dict[str, float] = {}
    for event in json.loads(Path("pytorch.json").read_text())["traceEvents"]:
        if event.get("cat") == "kernel":
            theirs[event["name"]] = theirs.get(event["name"], 0) + event["dur"] / 1e6
    # The two spell templates differently, so the kernels are paired by their order in time.
    ours = [kernel["time_s"] for kernel in read("summary", "train")["kernels"]]
    pairs = zip(sorted(ours), sorted(theirs.values()), strict=True)
    errors = [abs(own / other - 1) for own, other in pairs if other > 1e-3]
    print(f"{len(errors)} kernels of over 1 ms are within {max(errors):.2%} of PyTorch's profiler")
    assert max(errors) < 0.02


def time_launches() -> None:
    job = "mpirun -n 1 ./app launches"
    turns = [(float(run(job)), float(record("launches", job))) for _ in range(5)]
    untraced, traced = map(statistics.median, zip(*turns, strict=True))
    print(f"A launch takes {untraced:.0f} ns untraced and {traced:.0f} ns traced")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    os.chdir(sys.argv[1])
    lines = f"-g -Xcompiler '-ffile-prefix-map={PROJECT}/='"
    run(
        f"nvcc -ccbin mpicc -O1 -arch=native {lines} -o app '{PROGRAMS}'/steps.c "
        f"'{PROGRAMS}'/real.cu -lnccl -lstdc++"
    )
    check_findings()
    compare_with_pytorch()
    time_launches()
