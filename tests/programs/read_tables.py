"""Prints what DuckDB and pyarrow make of a trace, in the shape of `summary --json`."""

import json
import sys

import duckdb
import pyarrow.dataset

trace = sys.argv[1]


def rows(query):
    return duckdb.sql(query).to_arrow_table().to_pylist()


calls, messages = f"'{trace}/calls/*.parquet'", f"'{trace}/messages/*.parquet'"
totals = "count(*) AS count, sum(bytes)::BIGINT AS bytes"
tables = ["calls", "messages", "regions", "states"]
schemas = {name: pyarrow.dataset.dataset(f"{trace}/{name}").to_table().schema for name in tables}
result = {
    "functions": rows(
        "SELECT function AS name, sum(count)::BIGINT AS calls, sum(bytes)::BIGINT AS bytes,"
        f" sum(duration_ns) / 1e9 AS time_s FROM {calls} GROUP BY ALL"
    ),
    "messages": rows(f"SELECT {totals}, count(*) - count(recv_ns) AS unmatched FROM {messages}")[0],
    "pairs": rows(f"SELECT src, dst, {totals} FROM {messages} GROUP BY ALL ORDER BY ALL"),
    "columns": {name: {field.name: str(field.type) for field in schemas[name]} for name in tables},
}
print(json.dumps(result))
