"""km against itself and its limits: memory, growth, threads, the shell loop and start-up."""
import filecmp
from collections.abc import Iterator
from functools import partial

from . import texts
from .fits import FASHION, HEADLINE, LLOYD_TARGETS, WIDE, FixedFit
from .results import Failure, Result
from .harness import Bench, Case
from .tables import Table

# Peak resident MB on the headline table; km-fit's includes its default --memory.
MEMORY_LIMITS = {"step": 32, "assign": 32, "eval": 32, "init": 64, "fit": 64 + 512}
ROW_READERS = ("init", "step", "fit", "eval", "assign", "pack", "plot")
OTHER_TOOLS = ("merge", "update", "show", "sql")


def time_and_memory(bench: Bench, command: str) -> tuple[float, float]:
    # A child of this process would report this process's own peak; one of time(1) does not.
    seconds, = bench.medians(bench.timing(f"time -f %M -o peak.txt {command}"))
    return seconds, int((bench.scratch / "peak.txt").read_text()) / 1024


def tool(bench: Bench, name: str) -> Iterator[Result]:
    fit = FixedFit(bench, HEADLINE, bench.data)
    bench.run(fit.command())
    bench.run(bench.km("init", "--from", fit.start, "-o", "start.km", fit.rows))
    bench.run(bench.km("step", "-c", "start.km", "-o", "state", fit.rows))
    options: dict[str, list[object]] = {
        "init": ["-k", HEADLINE.k],
        "step": ["-c", "start.km"],
        "fit": ["--from", fit.start, "--max-iter", fit.moves, "--tol", 0],
        "pack": [],
        "merge": ["state"] * 1000,
        "update": ["-c", "start.km", "state"],
        "show": ["fit.km"],
        "sql": ["step", "--dialect", "postgres", "--table", "rows", "--array", "features",
                "-c", "start.km"],
    }
    arguments = options.get(name, ["-c", "fit.km"])
    rows = [fit.rows] if name in ROW_READERS else []
    limit = MEMORY_LIMITS.get(name)

    def memory(peak: float, label: str) -> Result:
        return Result(peak, limit, "limit" if limit else "", 1 if limit else None, "MB", name=label)

    seconds, peak = time_and_memory(bench, bench.km(name, *arguments, *rows))
    yield Result(seconds, name="8M rows" if rows else "time")
    yield memory(peak, "8M rows, memory" if rows else "memory")
    if rows:
        longer, peak = time_and_memory(bench, bench.km(name, *arguments, *rows * 10))
        yield Result(longer, 10 * seconds, "10 x 8M rows", 1, name="80M rows")
        yield memory(peak, "80M rows, memory")


def threads(bench: Bench, table: Table, options: list[str]) -> Iterator[Result]:
    fit = FixedFit(bench, table, bench.data, *options)
    result = bench.versus(bench.timing(fit.command("-j2")), bench.timing(fit.command("-j1")),
                          "one thread", 1.9)
    assert result.ratio
    # By Amdahl's law. Waiting for memory counts as serial, so this is an upper bound.
    result.note = f"serial share {max(0, 2 / result.ratio - 1):.1%}"
    yield result


def many_threads(bench: Bench, table: Table) -> Iterator[Result]:
    fit = FixedFit(bench, table, bench.data)

    def cpu_seconds(option: str) -> float:
        bench.run(f"time -f '%U %S' -o cpu.txt {fit.command(option)}")
        return sum(map(float, (bench.scratch / "cpu.txt").read_text().split()))

    yield bench.versus(partial(cpu_seconds, "-j64"), partial(cpu_seconds, "-j2"), "-j2", 1 / 1.3)


def shell_loop(bench: Bench) -> Iterator[Result]:
    fit = FixedFit(bench, HEADLINE, bench.data)
    loop = "; ".join([
        bench.km("init", "--from", fit.start, "--max-iter", fit.moves, "--tol", 0,
                 "-o", "loop.km", fit.rows),
        "while " + bench.km("eval", "--pending", "-c", "loop.km"),
        "do " + bench.km("step", "-c", "loop.km", fit.rows) + " | "
        + bench.km("update", "-c", "loop.km", "-o", "loop.km"),
        "done"])
    result = bench.versus(bench.timing(loop), bench.timing(fit.command("--memory", "0")),
                          "--memory 0", 1 / 1.5)
    if not filecmp.cmp(bench.scratch / "loop.km", bench.scratch / "fit.km", shallow=False):
        raise Failure("the loop's model differs from km-fit's")
    yield result


def start_up(bench: Bench) -> Iterator[Result]:
    command = bench.km("fit", "-k", 3, texts.IRIS_SIZED.file(bench.data))
    yield Result(bench.medians(bench.timing(command))[0], 0.01, "limit", 1)


def cases() -> Iterator[Case]:
    for name in ROW_READERS + OTHER_TOOLS:
        yield Case(f"tool km-{name}", partial(tool, name=name))
    narrow = next(table for table in LLOYD_TARGETS if table.dim == 2)
    for table in (HEADLINE, narrow, WIDE, FASHION):
        yield Case(f"threads {table}", partial(threads, table=table, options=[]))
        yield Case(f"threads -j64 CPU {table}", partial(many_threads, table=table))
    million = Table(1_000_000, 19, 16)
    yield Case(f"threads gmm {million}",
               partial(threads, table=million, options=["--method", "gmm"]))
    yield Case(f"loop {HEADLINE}", shell_loop)
    yield Case("start-up 150x4 k=3 text", start_up)
