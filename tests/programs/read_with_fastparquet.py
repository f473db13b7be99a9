"""Prints the columns of a trace that fastparquet, DuckDB and pyarrow disagree on, and fastparquet's `start_ns`."""

import json
import pathlib
import sys

import duckdb
import fastparquet
import pandas as pd
import pyarrow.parquet

differing, starts, files = [], [], sorted(pathlib.Path(sys.argv[1]).glob("*/*.parquet"))
for path in files:
    expected = pyarrow.parquet.read_table(path)
    ducks = duckdb.read_parquet(str(path)).to_arrow_table()
    frame = fastparquet.ParquetFile(str(path)).to_pandas()
    for name in expected.column_names:
        found = [None if pd.isna(value) else value for value in frame[name].tolist()]
        if not found == ducks[name].to_pylist() == expected[name].to_pylist():
            differing.append(f"{path.parent.name}.{name}")
    if path.parent.name == "calls":
        starts += frame["start_ns"].tolist()
print(json.dumps({"files": len(files), "differing": differing, "start_ns": starts}))
