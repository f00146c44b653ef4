"""Times km, and prints each ratio beside its target, worst first.

A ratio is the other side's figure over km's, so more is better. The exit status is 1 if a command
fails or two sides do different work; a missed target is only marked.
"""
import argparse
import os
import random
import re
import sys
import tempfile
from pathlib import Path

from . import effort, fits, formats, large_k, mixtures, passes, prepared, sparse, tools
from .peers import Peers
from .results import Failure, Result, cells, worst_first
from .harness import Bench, Case
from .tables import DTYPES, Table


def shape(text: str) -> Table:
    rows, dim, k, storage = text.split(",")
    if storage not in DTYPES:
        raise ValueError(storage)
    return Table(int(float(rows)), int(dim), int(k), storage, seed=1)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    add("--suite", help="only these suites, split by commas: the first words of --list")
    add("--name", default="", help="only names that match this regular expression")
    add("--shape", type=shape, action="append", metavar="ROWS,D,K,TYPE",
        help=f"only Lloyd's algorithm on this shape; the types are {', '.join(DTYPES)}")
    add("--list", action="store_true", help="print the names and stop")
    add("--repeats", type=int, default=1, help="least runs of each side (default 1)")
    add("--km-only", action="store_true", help="leave the peers out")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for every side")
    add("--fresh", type=int, default=8, help="how many random shapes to draw (default 8)")
    add("--seed", type=int, default=random.randrange(10**6), help="draws the same shapes again")
    add("--build", type=Path, required=True, help="km's build folder")
    add("--data", type=Path, required=True, help="keeps the tables, 8 GB in all, between runs")
    add("--peers-python", type=Path, required=True, help="a Python that has the peers")
    options = parser.parse_args()
    if not (options.km_only or options.list or options.peers_python.exists()):
        parser.error(f"no {options.peers_python}: run `make bench-peers`, or set PEERS_PYTHON")
    return options


def chosen_cases(options: argparse.Namespace) -> list[Case]:
    if options.shape:
        return fits.lloyd_cases("shape", options.shape)
    cases = [*fits.cases(options.seed, options.fresh), *passes.cases(), *mixtures.cases(),
             *tools.cases(),
             *prepared.cases(),
             *effort.cases(), *large_k.cases(), *formats.cases(), *sparse.cases()]
    return [case for case in cases if re.search(options.name, case.name)
            and (not options.suite or case.name.split()[0] in options.suite.split(","))]


def run_case(case: Case, bench: Bench) -> list[Result]:
    with tempfile.TemporaryDirectory(dir=bench.data) as scratch:
        bench.scratch = Path(scratch)
        results = list(case.measure(bench))
    for result in results:
        result.name = f"{case.name} {result.name}".strip()
        print("  ".join(filter(None, cells(result))), file=sys.stderr)
    return results


def describe(bench: Bench, seed: int) -> str:
    rates = bench.rates
    versions = bench.peers.ask("versions") if bench.peers else {}
    return ", ".join([
        f"{bench.threads} threads", f"{bench.repeats} repeats", f"--seed {seed}",
        f"memory {rates['read'] / 1e9:.0f} GB/s", f"float32 {rates['float32'] / 1e9:.0f} GFLOP/s",
        f"int8 {rates['int8'] / 1e9:.0f} GOP/s",
        *(f"{name} {version}" for name, version in versions.items())])


def main() -> int:
    options = parse_options()
    cases = chosen_cases(options)
    if not cases:
        sys.exit("bench: no benchmark matches; see --list")
    if options.list:
        print("\n".join(case.name for case in cases))
        return 0

    options.data.mkdir(parents=True, exist_ok=True)
    peers = [None if options.km_only else Peers(options.peers_python, options.threads, avx2)
             for avx2 in (False, True)]
    bench = Bench(options.build.resolve(), options.data.resolve(), options.threads,
                  options.repeats, peers[0], peers[1])
    heading = describe(bench, options.seed)
    results, failures = [], []
    for case in cases:
        try:
            results += run_case(case, bench)
        except (Failure, FileNotFoundError) as failure:
            failures.append(f"FAILED {case.name}: {failure}")
            print(failures[-1], file=sys.stderr)
    for peer in filter(None, peers):
        peer.close()
    print("", heading, worst_first(results), *failures, sep="\n")
    return 1 if failures else 0


sys.exit(main())
