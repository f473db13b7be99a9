"""Python code whose call paths are known. The first argument names the case."""

from __future__ import annotations

import asyncio
import ctypes
import json
import sys
import threading
import time
from collections.abc import Callable, Iterator

from mpi4py import MPI

PHASE_S = 0.3
paths: list[list[str]] = []


def through_c(function: Callable[[], object]) -> None:
    ctypes.CDLL("./call_back.so").call_back(ctypes.CFUNCTYPE(None)(function))


def in_thread(function: Callable[[], object]) -> None:
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


def world() -> MPI.Comm:
    """Notes the caller's path as the interpreter has it."""
    path, frame, inner = [], sys._getframe().f_back, None
    while frame:
        code = frame.f_code
        if code is through_c.__code__:
            path.append("call_back")
        if code is not inner:
            name = getattr(code, "co_qualname", code.co_name)
            path.append(f"{name} {code.co_filename}:{frame.f_lineno}")
        frame, inner = frame.f_back, code
    paths.append(path)
    return MPI.COMM_WORLD


def meet() -> None:
    world().Barrier()


class Größe:
    def __init__(self) -> None:
        world().Barrier()

    def 計算(self) -> Iterator[None]:
        for _ in range(2):
            world().Barrier()
            yield


def descend(depth: int) -> None:
    if depth:
        descend(depth - 1)
    else:
        meet()


async def later() -> None:
    await asyncio.sleep(0)
    meet()


def sites() -> None:
    # Often enough for the interpreter to specialise the calls.
    for _ in range(100):
        meet()
        meet()
        list(Größe().計算())
    through_c(lambda: through_c(meet))
    sorted([1], key=lambda _: str(world().Barrier()))
    descend(300)
    asyncio.run(later())
    in_thread(meet)
    in_thread(lambda: through_c(meet))
    ctypes.CDLL("./call_back.so").call_back_in_thread(ctypes.CFUNCTYPE(None)(meet))
    # Each takes the addresses of the one before, and differs from it in one thing.
    for step in range(90):
        name, file, gap = (step + 2) // 3, (step + 1) // 3, "\n" * (step // 3 * 20)
        source = f"def f{name:02}():\n for _ in 1, 2:\n{gap}  world().Barrier()\n world().Barrier()"
        scope = {"world": world}
        exec(compile(f"{source}\nf{name:02}()", f"😀{file:02}.py", "exec"), scope)  # noqa: S102
        scope.clear()
    print(json.dumps(paths))


def spin() -> None:
    end = time.thread_time() + PHASE_S
    while time.thread_time() < end:
        sum(range(10_000))  # spin


def direct() -> None:
    spin()


def called_back() -> None:
    spin()


def threaded() -> None:
    spin()


def nap() -> None:
    time.sleep(PHASE_S)  # nap


def samples() -> None:
    direct()
    through_c(called_back)
    nap()
    in_thread(threaded)


def leaf() -> int:
    return 1


def numbers() -> Iterator[int]:
    yield leaf()


def fail() -> None:
    raise ValueError(leaf())


def churn() -> None:
    """Makes and ends frames, code objects and threads as fast as it can."""
    end = time.thread_time() + 2 * PHASE_S
    while time.thread_time() < end:
        for _ in range(200):
            sum(numbers())
            try:
                fail()
            except ValueError:
                leaf()
        through_c(leaf)
        eval("leaf()")
        in_thread(leaf)


globals()[sys.argv[1]]()
