"""Whole fits against the peers: Lloyd's algorithm, default fits and EM."""
import math
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .peers import Peers
from .results import Failure, Result
from .harness import Bench, Case, Timing
from .tables import DTYPES, Table, input_file, npy_file, start_file

MOVES = 20
# The peers round in float32.
OBJECTIVE_TOLERANCE = 0.005
# Shorter fits have no target: they time the start of a process.
SHORTEST_SECONDS = 0.2
# Peers race on this share of the rows; those within this factor of the winner get the full run.
RACE_SHARE, RACE_MARGIN = 16, 1.4
# Elkan's algorithm keeps a bound for every row and center.
MOST_ELKAN_BOUNDS = 10**9

HEADLINE = Table(8_000_000, 19, 16)
WIDE = Table(1_000_000, 128, 256)
FASHION = Table(60_000, 784, 256, kind="fashion")
LLOYD_TARGETS = {
    HEADLINE: 8, Table(8_000_000, 2, 100): 25, WIDE: 7, Table(200_000, 768, 1024): 7,
    replace(FASHION, k=10): 4, FASHION: 6, replace(FASHION, k=1024): 7,
}


class FixedFit:
    """km's side of a fit from given centers, for a fixed number of moves."""

    def __init__(self, bench: Bench, table: Table, folder: Path, *options: str) -> None:
        self.bench = bench
        self.rows = input_file(table, folder)
        self.start = start_file(table, folder)
        self.options = options
        self.moves = MOVES

    def command(self, *options: str) -> str:
        return self.bench.km("fit", "--from", self.start, "--max-iter", self.moves, "--tol", 0,
                             *self.options, *options, "-o", "fit.km", self.rows)

    def rehearse(self, isa: str | None = None) -> None:
        """Stops short of convergence, which each library detects a move or two differently."""
        self.bench.run(self.command(), isa)
        fit = self.bench.fits("fit.km")[0]
        if fit["converged"]:
            self.moves = max(1, fit["iterations"] - 3)

    def check(self, peer: str, answer: dict[str, Any]) -> float:
        """Returns the peer's time, if it did the same work as km's last run."""
        fit = self.bench.fits("fit.km")[0]
        if answer["moves"] != fit["iterations"]:
            raise Failure(f"km made {fit['iterations']} moves and {peer} {answer['moves']}")
        if not math.isclose(answer["objective"], fit["objective"], rel_tol=OBJECTIVE_TOLERANCE):
            raise Failure(f"km reached {fit['objective']} and {peer} {answer['objective']}")
        return float(answer["seconds"])


def contenders(peers: Peers, table: Table, request: dict[str, object]) -> list[str]:
    names = ["scikit-learn", "intelex", "faiss"]
    names += ["elkan"] if table.rows * table.k <= MOST_ELKAN_BOUNDS else []
    count = min(table.rows, max(table.rows // RACE_SHARE, 4 * table.k, 4000))
    seconds = {}
    for name in names:
        # The first call also starts the library's threads.
        peers.ask("lloyd", **dict(request, moves=1), peer=name, count=count)
        answer = peers.ask("lloyd", **request, peer=name, count=count)
        seconds[name] = answer["seconds"] / answer["moves"]
    return [name for name in names if seconds[name] <= RACE_MARGIN * min(seconds.values())]


def lloyd(bench: Bench, table: Table, target: float = 3, avx2: bool = False) -> Iterator[Result]:
    folder = bench.scratch if table.seed else bench.data
    isa, peers = ("avx2", bench.avx2_peers) if avx2 else (None, bench.peers)
    fit = FixedFit(bench, table, folder)
    fit.rehearse(isa)
    request = {"path": npy_file(table, folder), "start": fit.start, "moves": fit.moves}

    def peer_timing(name: str) -> float:
        assert peers
        return fit.check(name, peers.ask("lloyd", **request, peer=name, count=table.rows))

    names = contenders(peers, table, request) if peers else []
    input_file(table, folder)  # it may have left the page cache during the race
    timings: list[Timing] = [partial(peer_timing, name) for name in names]
    ours, *theirs = bench.medians(bench.timing(fit.command(), isa), *timings)
    result = Result(ours, floor=None if avx2 else bench.floor(table, fit.moves),
                    note="" if fit.moves == MOVES else f"{fit.moves} moves")
    if theirs:
        result.theirs, result.against = min(zip(theirs, names))
        result.target = target if result.theirs >= SHORTEST_SECONDS else None
    yield result


def default_fit(bench: Bench, table: Table, ks: range, target: float) -> Iterator[Result]:
    rows = input_file(table, bench.data)
    span = f"{ks[0]}-{ks[-1]}" if len(ks) > 1 else ks[0]
    ours = bench.timing(bench.km("fit", "-k", span, "-o", "fit.km", rows))
    answer: dict[str, Any] = {}

    def theirs() -> float:
        assert bench.peers
        answer.update(bench.peers.ask("default_fits", path=rows, ks=list(ks)))
        return float(answer["seconds"])

    yield bench.versus(ours, theirs if bench.peers else None, "scikit-learn", target)
    objectives = [fit["objective"] for fit in bench.fits("fit.km")]
    if bench.peers:
        worst = min(range(len(ks)), key=lambda i: float(answer["objectives"][i] / objectives[i]))
        yield Result(objectives[worst], answer["objectives"][worst], "scikit-learn", 1, unit="",
                     name="SSE", note=f"worst at k={ks[worst]}" if len(ks) > 1 else "")
    else:
        yield Result(objectives[-1], unit="", name="SSE")


def em(bench: Bench, table: Table, target: float) -> Iterator[Result]:
    fit = FixedFit(bench, table, bench.data, "--method", "gmm")
    fit.rehearse()

    def theirs() -> float:
        assert bench.peers
        # km's time includes the hard assignment that starts EM; the peer's does not.
        answer = bench.peers.ask("mixture", path=fit.rows, start=fit.start, moves=fit.moves)
        return fit.check("scikit-learn", answer)

    result = bench.versus(bench.timing(fit.command()), theirs if bench.peers else None,
                          "scikit-learn", target)
    result.note = f"{fit.moves} iterations"
    yield result


def draw_table(draw: random.Random, storage: str) -> Table:
    """Any shape that the peers finish in some seconds, favouring those that take them a while."""
    def between(least: float, most: float) -> int:
        return round(math.exp(draw.uniform(math.log(least), math.log(most))))

    while True:
        dim, k = between(1, 4096), between(2, 16384)
        values = 1e7 if storage == "text" else 1e8
        least, most = max(1000, 8 * k), min(8e7, values / dim, 2e10 / ((k + 8) * (dim + 24)))
        # Bytes in few columns have too few distinct rows for a large k.
        if least <= most and (storage != "u8" or k <= 30 ** min(dim, 3)):
            rows = max(between(least, most) for _ in range(3))
            return Table(rows, dim, k, storage, seed=draw.randrange(1, 2**31))


def lloyd_cases(suite: str, tables: list[Table]) -> list[Case]:
    return [Case(f"{suite} {table}", partial(lloyd, table=table)) for table in tables]


def cases(seed: int, fresh: int) -> Iterator[Case]:
    for table, target in LLOYD_TARGETS.items():
        yield Case(f"lloyd {table}", partial(lloyd, table=table, target=target))
    for table in LLOYD_TARGETS:
        yield Case(f"avx2 {table}", partial(lloyd, table=table, target=2.5, avx2=True))
    draw, types = random.Random(seed), list(DTYPES)
    yield from lloyd_cases("fresh", [draw_table(draw, types[i % len(types)]) for i in range(fresh)])
    yield from lloyd_cases("hard", [Table(20_000, 3072, 24)] + [
        replace(table, kind=kind) for table in (Table(1_000_000, 19, 16), Table(100_000, 128, 256))
        for kind in ("groups", "dominant", "outliers", "ties", "uniform")])

    for table, target in ((HEADLINE, 10), (FASHION, 5)):
        ks = range(table.k, table.k + 1)
        yield Case(f"default {table}", partial(default_fit, table=table, ks=ks, target=target))
    million = replace(HEADLINE, rows=1_000_000)
    yield Case("default 1Mx19 k=2-20 f32",
               partial(default_fit, table=million, ks=range(2, 21), target=10))

    for shape, target in ((million, 10), (Table(200_000, 128, 16), 4), (Table(40_000, 768, 16), 4)):
        for table in (shape, replace(shape, type="f64")):
            yield Case(f"em {table}", partial(em, table=table, target=target))
