"""Single passes: text, pipes, gzip, labelling, and what each metric adds."""
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from . import texts
from .fits import HEADLINE, WIDE
from .results import Result
from .harness import Bench, Case, Timing
from .tables import Table, input_file, start_file


def peer_timing(bench: Bench, job: str, **arguments: object) -> Timing | None:
    if not bench.peers:
        return None
    ask = bench.peers.ask
    return lambda: float(ask(job, **arguments)["seconds"])


def step_command(bench: Bench, name: str, rows: Path, *options: object) -> str:
    """A pass from the middle of a fit, by which time every cluster has its own shape."""
    bench.run(bench.km("init", *options, "-o", name, rows))
    step = bench.km("step", "-c", name, rows)
    for _ in range(2):
        bench.run(f"{step} | {bench.km('update', '-c', name, '-o', name)}")
    return step


def csv(bench: Bench, text: texts.Text, target: float) -> Iterator[Result]:
    rows = text.file(bench.data)
    step = step_command(bench, "csv.km", rows, "-k", 16)
    result = bench.versus(bench.timing(step), peer_timing(bench, "read_csv", path=rows),
                          "polars", target)
    result.note = f"{rows.stat().st_size / result.ours / 1e6:.0f} MB/s"
    yield result


def pipe(bench: Bench) -> Iterator[Result]:
    rows, start = input_file(HEADLINE, bench.data), start_file(HEADLINE, bench.data)
    step_command(bench, "pipe.km", rows, "--from", start)
    source = f"cat {shlex.quote(str(rows))} | "
    yield bench.versus(bench.timing(source + bench.km("step", "-c", "pipe.km")),
                       bench.timing(source + "cat"), "cat | cat", 1 / 1.25)


def compressed(bench: Bench) -> Iterator[Result]:
    rows = texts.TO_COMPRESS.gzip_file(bench.data)
    yield bench.versus(bench.timing(step_command(bench, "gzip.km", rows, "-k", 16)),
                       bench.timing(shlex.join(["gzip", "-dc", str(rows)])), "gzip -dc", 1)


def assign(bench: Bench, table: Table) -> Iterator[Result]:
    rows, start = input_file(table, bench.data), start_file(table, bench.data)

    def ours(form: str) -> float:
        (bench.scratch / "labels").unlink(missing_ok=True)
        return bench.run(bench.km("assign", "-c", start, "--to", form, rows) + " > labels")

    predict = peer_timing(bench, "predict", path=rows, start=start)
    for form, target in (("csv", 1), ("npy", 2)):
        yield replace(bench.versus(partial(ours, form), predict, "predict", target), name=form)


def metric_costs(bench: Bench, table: Table) -> Iterator[Result]:
    rows, start = input_file(table, bench.data), start_file(table, bench.data)
    weighted = input_file(replace(table, kind="weighted"), bench.data)
    euclidean = bench.timing(step_command(bench, "euclidean.km", rows, "--from", start))
    for name, most, source, options in (
            ("standardized", 1.3, rows, ["--metric", "standardized"]),
            ("cosine", 1.3, rows, ["--metric", "cosine"]),
            ("mahalanobis", 2.5, rows, ["--metric", "mahalanobis"]),
            ("weights", 1.3, weighted, ["--weight", str(table.dim + 1)])):
        step = step_command(bench, "other.km", source, "--from", start, *options)
        result = bench.versus(bench.timing(step), euclidean, "euclidean", 1 / most)
        yield replace(result, name=name)


def cases() -> Iterator[Case]:
    for text in [texts.DECIMALS, *texts.OTHER_KINDS]:
        target = 3 if text is texts.DECIMALS else 1
        yield Case(f"csv {text.name}", partial(csv, text=text, target=target))
    yield Case(f"stream pipe {HEADLINE}", pipe)
    yield Case("stream gzip", compressed)
    for table in (HEADLINE, WIDE):
        yield Case(f"assign {table}", partial(assign, table=table))
        yield Case(f"metric {table}", partial(metric_costs, table=table))
