"""Regions reach the tracer as levels of MPI_Pcontrol, as those of rankscope.h do."""

from __future__ import annotations

import ctypes
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])

_BEGIN = 0x7273_0001
_END = 0x7273_0002
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

# A PyDLL keeps the interpreter's lock, which costs less than giving it up.
_PROCESS = ctypes.PyDLL(None)
_IS_TRACED = hasattr(_PROCESS, "rankscope_tracer")


class Region:
    """A context manager and a decorator. This one is for a program that is not traced."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass

    def __call__(self, function: _Function) -> _Function:
        return function


class _TracedRegion(Region):
    def __init__(self, name: str) -> None:
        self._name = name
        self._bytes = name.encode(errors="replace")
        self._entries_without_mpi = 0

    def __enter__(self) -> None:
        # The symbol appears only once the program has loaded MPI.
        if hasattr(_PROCESS, "MPI_Pcontrol"):
            _PROCESS.MPI_Pcontrol(_BEGIN, self._bytes)
        else:
            self._entries_without_mpi += 1

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._entries_without_mpi:
            self._entries_without_mpi -= 1
        else:
            _PROCESS.MPI_Pcontrol(_END, self._bytes)

    def __call__(self, function: _Function) -> _Function:
        if isinstance(function, (staticmethod, classmethod)):
            return cast(_Function, type(function)(self(function.__func__)))
        # A wrapper would hide what the others are, and tracing must not change a program.
        if not inspect.isfunction(function) or function.__code__.co_flags & _RESUMABLE:
            return function

        @functools.wraps(function)
        def inside_region(*args: object, **kwargs: object) -> object:
            with _TracedRegion(self._name):
                return function(*args, **kwargs)

        return cast(_Function, inside_region)


_UNTRACED = Region()


def region(name: str) -> Region:
    """Names a phase of the program, as `with region("halo"):` or `@region("halo")`."""
    if not isinstance(name, str):
        raise TypeError('a region needs a name, as in @rankscope.region("halo")')
    return _TracedRegion(name) if _IS_TRACED else _UNTRACED
