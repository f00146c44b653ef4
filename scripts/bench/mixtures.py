"""EM with full covariances, against scikit-learn's in float32 from the same parameters."""
from collections.abc import Iterator
from functools import partial

from .fits import FixedFit
from .harness import Bench, Case
from .results import Result
from .tables import Table

TARGETS = {
    Table(1_000_000, 19, 16): 15, Table(200_000, 64, 16): 6,
    Table(1_000_000, 2, 16): 3, Table(1_000_000, 3, 16): 3, Table(50_000, 256, 4): 3,
}
ITERATIONS = 10


def full(bench: Bench, table: Table, target: float, avx2: bool) -> Iterator[Result]:
    isa, peers = ("avx2", bench.avx2_peers) if avx2 else (None, bench.peers)
    fit = FixedFit(bench, table, bench.data, "--method", "gmm", "--covariance", "full")
    fit.moves = 0
    bench.run(fit.command())
    start = bench.fits("fit.km")[0]
    (bench.scratch / "fit.km").rename(bench.scratch / "start.km")
    fit.start, fit.moves = bench.scratch / "start.km", ITERATIONS
    fit.rehearse(isa)

    def theirs() -> float:
        assert peers
        answer = peers.ask("full_mixture", path=fit.rows, start=start, moves=fit.moves)
        return fit.check("scikit-learn", answer)

    result = bench.versus(bench.timing(fit.command(), isa), theirs if peers else None,
                          "scikit-learn", target / 2 if avx2 else target)
    result.note = f"{fit.moves} iterations"
    yield result


def cases() -> Iterator[Case]:
    for suite in "full", "full-avx2":
        for table, target in TARGETS.items():
            yield Case(f"{suite} {table}",
                       partial(full, table=table, target=target, avx2=suite != "full"))
