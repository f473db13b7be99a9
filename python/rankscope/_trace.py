"""A trace's tables, and the results and pictures of the `rankscope` program."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset

# `check` has found something.
_FOUND = 1


class Error(Exception):
    """The program has refused. The text names the file, the cause and the fix."""


def _program() -> str:
    # A notebook's kernel need not have its environment on the PATH.
    own = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user")]
    found = shutil.which("rankscope", path=os.pathsep.join([*own, *os.get_exec_path()]))
    if found is None:
        raise Error("the program `rankscope` is missing\nfix: put it on the PATH")
    return found


def _joined(value: object) -> object:
    return ",".join(map(str, value)) if isinstance(value, (list, tuple, range)) else value


def _flags(options: dict[str, object]) -> list[str]:
    given = {name.replace("_", "-"): _joined(value) for name, value in options.items()}
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in given.items()
        if value is not None and value is not False
    ]


class Picture:
    """A screen of the viewer. A notebook shows it."""

    def __init__(self, svg: str) -> None:
        self.svg = svg

    def _repr_svg_(self) -> str:
        return self.svg


class Trace:
    """Each table is an attribute. Keyword arguments are a command's flags, such as `ranks="0-3"`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._warned: set[str] = set()
        if self.path.is_file():
            raise Error(f"{path} is not a trace folder\nfix: run `rankscope import` on it first")
        # Logs may be newer than the tables, and other mistakes get the program's own words.
        self._run("merge", {})
        self.meta: dict[str, Any] = json.loads((self.path / "meta.json").read_bytes())
        self.tables: list[str] = sorted(self.meta["rows"])

    def __repr__(self) -> str:
        return f"rankscope.open({str(self.path)!r})"

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __getattr__(self, table: str) -> Dataset:
        if table not in vars(self).get("tables", []):
            raise AttributeError(f"a trace has no table {table!r}; `.tables` lists them")
        # A traced rank imports this module too, and should not wait for Arrow.
        import pyarrow.dataset

        return pyarrow.dataset.dataset(self.path / table, format="parquet")

    def summary(self, **options: object) -> dict[str, Any]:
        return self._result("summary", options)

    def analyze(self, **options: object) -> dict[str, Any]:
        return self._result("analyze", options)

    def check(self, **options: object) -> dict[str, Any]:
        return self._result("check", options)

    def timeline(self, **options: object) -> Picture:
        return self._picture("1", options)

    def flame_graph(self, **options: object) -> Picture:
        return self._picture("7", options)

    def _result(self, command: str, options: dict[str, object]) -> dict[str, Any]:
        result: dict[str, Any] = json.loads(self._run(command, {**options, "json": True}))
        return result

    def _picture(self, screen_key: str, options: dict[str, object]) -> Picture:
        with tempfile.TemporaryDirectory(prefix="rankscope-") as folder:
            file = Path(folder) / "screen.svg"
            keys = f"{screen_key}{options.get('keys') or ''}"
            self._run("view", {**options, "keys": keys, "export": file})
            return Picture(file.read_text(encoding="utf-8"))

    def _run(self, command: str, options: dict[str, object]) -> str:
        # After `from mpi4py import MPI`, the program would take itself for a launcher's rank.
        alone = command in ("merge", "analyze")
        done = subprocess.run(
            [_program(), command, *_flags({**options, "alone": alone}), self.path],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if done.returncode not in (0, _FOUND):
            raise Error(done.stderr.strip() or f"rankscope ended with status {done.returncode}")
        for text in map(str.strip, done.stderr.split("rankscope: warning: ")[1:]):
            if text not in self._warned:
                self._warned.add(text)
                warnings.warn(text, stacklevel=4)
        return done.stdout


def open(path: str | os.PathLike[str] = "rankscope-trace") -> Trace:
    """Opens a trace folder, and merges its logs if that has not been done."""
    return Trace(path)
