"""Runs and compares the tests for scripts/test-mpich-suite, which builds them.

Each program runs with the first arguments that the suite lists for it. Left out are those that
the suite expects to fail or marks as needing gigabytes, and those that are too slow untraced.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

UNTRACED_LIMIT_S = 5
TRACED_LIMIT_S = 60
TIMED_OUT = "timed out"
DONE_ON_PURPOSE = {"message_race", "unsafe_send"}


@dataclass
class Test:
    name: str
    ranks: int
    command: list[str]
    must_abort: bool


def listed(suite: Path, folder: Path) -> Iterator[Test]:
    lists = [path for path in (folder / "testlist", folder / "testlist.dtp") if path.exists()]
    for line in "\n".join(path.read_text() for path in lists).splitlines():
        words = line.partition("#")[0].split()
        if not words:
            continue
        program = folder / words[0]
        if program.is_dir():
            yield from listed(suite, program)
            continue
        options: dict[str, list[str]] = {"env": [], "mpiexecarg": [], "arg": []}
        for key, _, value in (word.partition("=") for word in words[2:]):
            options.setdefault(key, []).append(value)
        if "xfail" in options or "mem" in options:
            continue
        ranks = words[1] if len(words) > 1 else "2"
        command = ["env", "UCX_TLS=self,sm", *options["env"], "mpiexec.mpich", "-n", ranks]
        command += [*options["mpiexecarg"], str(program), *options["arg"]]
        yield Test(str(program.relative_to(suite)), int(ranks), command, "resultTest" in options)


def run(test: Test, folder: Path, limit_s: int, prefix: list[str]) -> str:
    """Judges as the suite's own driver does, and leaves the job's output in a fresh `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # The shell keeps the job's output apart from that of `record`.
    job = f"exec timeout -k 5 {limit_s} {shlex.join(test.command)} >output 2>&1 </dev/null"
    start = time.monotonic()
    with (folder / "messages").open("w") as log:
        status = subprocess.call([*prefix, "sh", "-c", job], cwd=folder, stdout=log, stderr=log)
    if time.monotonic() - start >= limit_s:
        return TIMED_OUT
    if not (folder / "output").exists():
        return "never started"
    if test.must_abort:
        return "passed" if status != 0 else "did not abort"
    if status != 0:
        return "aborted"
    lines = (folder / "output").read_text(errors="replace").splitlines()
    said = {line.strip().lower() for line in lines if not re.match(r"rankscope: |\s*$", line)}
    if "no errors" not in said:
        return "failed"
    return "passed" if said == {"no errors"} else "passed with other output"


def untraced(test: Test, work: Path) -> str:
    saved = work / "untraced" / test.name / "result"
    if not saved.exists():
        saved.write_text(run(test, saved.parent, UNTRACED_LIMIT_S, []))
    return saved.read_text()


def fault_of_trace(rankscope: str, test: Test, folder: Path) -> str | None:
    if not any(folder.glob("trace/raw/*")):
        return "it left no log"
    merge = ["timeout", "-k", "5", str(TRACED_LIMIT_S), rankscope, "merge", "trace"]
    with (folder / "messages").open("a") as log:
        if status := subprocess.call(merge, cwd=folder, stdout=log, stderr=log):
            return f"the merge ended with status {status}"
    meta = json.loads((folder / "trace/meta.json").read_text())
    logs = sum(rank["host"] is not None for rank in meta["ranks"])
    return None if logs == test.ranks else f"{logs} of {test.ranks} ranks left a log"


def misuses(rankscope: str, test: Test, folder: Path) -> list[str]:
    """What `check` finds in a test that is not meant to err, to be read against its source."""
    if test.must_abort or "errors" in Path(test.name).parts:
        return []
    check = [rankscope, "check", "trace", "--json"]
    printed = subprocess.run(check, cwd=folder, capture_output=True, check=False).stdout
    problems = json.loads(printed)["problems"]
    return [problem["text"] for problem in problems if problem["kind"] not in DONE_ON_PURPOSE]


def main(rankscope: str, work: Path, selection: list[str]) -> int:
    suite = work / "mpi"
    tests: dict[str, Test] = {}
    for test in listed(suite, suite):
        tests.setdefault(test.name, test)
    chosen: dict[str, Test] = {}
    for part in selection or ["."]:
        found = {name: test for name, test in tests.items() if Path(name).is_relative_to(part)}
        if not found:
            sys.exit(f"The suite has no tests in {part}.")
        chosen |= found

    os.environ["LD_PRELOAD"] = str(work / "idle.so")
    unbuilt = [name for name in chosen if not (suite / name).exists()]
    results = {name: untraced(test, work) for name, test in chosen.items() if name not in unbuilt}
    slow = [name for name, result in results.items() if result == TIMED_OUT]
    expected = {name: result for name, result in results.items() if result != TIMED_OUT}

    counts = Counter(run=0, passed=0, differ=0, merged=0)
    start = time.monotonic()
    for name, before in expected.items():
        test = chosen[name]
        folder = work / "traced" / name
        record = [rankscope, "record", "-o", "trace", "--"]
        traced = run(test, folder, TRACED_LIMIT_S, record)
        fault = fault_of_trace(rankscope, test, folder)
        counts.update(run=1, passed=before == "passed", differ=traced != before, merged=not fault)
        if traced != before or fault:
            print(f"{name}: untraced {before}, traced {traced}; {fault or 'the trace merged'}")
            print(f"  see {folder}\n  {shlex.join(record + test.command)}", flush=True)
        elif before == "passed" and (texts := misuses(rankscope, test, folder)):
            counts.update(misusing=1)
            print(f"{name}: check says:", *texts, sep="\n  ", flush=True)
        else:
            shutil.rmtree(folder / "trace")
        if counts["run"] % 100 == 0:
            print(f"({counts['run']} of {len(expected)} tests traced)", file=sys.stderr)

    for reason, names in ("Not built", unbuilt), (f"Over {UNTRACED_LIMIT_S} s untraced", slow):
        if names:
            print(f"{reason} ({len(names)}): {' '.join(names)}")
    print(
        f"{counts['run']} tests run, {counts['passed']} passed untraced, "
        f"{counts['merged']} traced on every rank and merged, {counts['differ']} differing, "
        f"{counts['misusing']} with a problem. "
        f"The traced pass took {time.monotonic() - start:.0f} s."
    )
    if counts["differ"] or counts["merged"] < counts["run"] or not counts["passed"]:
        print("FAILED")
        return 1
    print("Every test has the same result.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
