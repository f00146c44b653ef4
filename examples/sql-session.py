#!/usr/bin/env python3
"""A client for Spark and DataFusion, with one session that outlives the passes of a fit.

    sql-session.py spark SOCKET &         serves, until it is sent SIGTERM
    sql-session.py datafusion SOCKET &
    sql-session.py send SOCKET < SQL      runs statements, and prints their results as CSV

Whoever can open SOCKET can run SQL, so put it in a directory of your own. Spark runs on this
machine, on loopback, unless $SPARK_MASTER names a cluster. It keeps its tables in the working
directory, which serves one session at a time.
"""

import contextlib
import csv
import importlib
import io
import os
import re
import socket
import sys
from typing import Any, Callable, Iterable, Sequence

# A statement gives the names of its columns, and its rows.
Engine = Callable[[str], tuple[Sequence[str], Iterable[Sequence[Any]]]]

SUCCEEDED, FAILED = b"+", b"-"


def start_spark() -> Engine:
    builder = importlib.import_module("pyspark.sql").SparkSession.builder
    if "SPARK_MASTER" in os.environ:
        builder = builder.master(os.environ["SPARK_MASTER"])
    else:
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        builder = builder.master("local[*]").config(map={
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": os.cpu_count(),
        })
    # Without a metastore, Spark forgets its tables when the session ends.
    builder = builder.enableHiveSupport().config("spark.ui.showConsoleProgress", "false")
    session = builder.getOrCreate()
    session.sparkContext.setLogLevel("OFF")

    def run(statement: str) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        frame = session.sql(statement)
        return frame.columns, frame.collect()

    return run


def start_datafusion() -> Engine:
    context = importlib.import_module("datafusion").SessionContext()

    def run(statement: str) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        batches = context.sql(statement).collect()
        if not batches or not re.match(r"\s*(SELECT|WITH)\b", statement, re.IGNORECASE):
            return [], []
        columns = ([column.to_pylist() for column in batch.columns] for batch in batches)
        return batches[0].schema.names, [row for batch in columns for row in zip(*batch)]

    return run


# How each engine starts, and what it takes as quoted, where a semicolon ends nothing.
ENGINES = {
    "spark": (start_spark, r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`"""),
    "datafusion": (start_datafusion, r"""'[^']*'|"[^"]*\""""),
}


def answer(run: Engine, quoted: str, script: str) -> bytes:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    try:
        for statement in re.findall(rf"(?:{quoted}|--[^\n]*|[^;])+", script, re.DOTALL):
            names, rows = run(statement) if statement.strip() else ([], [])
            if names:
                writer.writerows([names, *rows])
    except Exception as error:
        return FAILED + f"{error}\n".encode()
    return SUCCEEDED + output.getvalue().encode()


def serve(engine: str, path: str) -> None:
    start, quoted = ENGINES[engine]
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        server.listen()
        run = start()
        while True:
            with server.accept()[0] as client, client.makefile(encoding="utf-8") as request:
                with contextlib.suppress(ConnectionError):
                    client.sendall(answer(run, quoted, request.read()))


def send(path: str) -> int:
    with socket.socket(socket.AF_UNIX) as server:
        script = sys.stdin.buffer.read()
        server.connect(path)
        server.sendall(script)
        server.shutdown(socket.SHUT_WR)
        with server.makefile("rb") as reply:
            succeeded = reply.read(1) == SUCCEEDED
            (sys.stdout if succeeded else sys.stderr).buffer.write(reply.read())
    return 0 if succeeded else 1


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("send", *ENGINES):
        sys.exit(__doc__)
    if sys.argv[1] == "send":
        sys.exit(send(sys.argv[2]))
    serve(sys.argv[1], sys.argv[2])
