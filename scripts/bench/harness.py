"""What every benchmark needs: km's tools, the peers, folders, and a way to take medians."""
import json
import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from .peers import Peers
from .results import Failure, Result
from .tables import Table

# From this many columns on, the floor counts products at the int8 rate.
WIDE = 32
# Short timings are the noisiest, so they are repeated up to these limits whatever --repeats says.
SPARE_SECONDS, SPARE_ROUNDS = 2, 15
Timing = Callable[[], float]


@dataclass
class Bench:
    build: Path
    data: Path
    threads: int
    repeats: int
    peers: Peers | None
    avx2_peers: Peers | None
    scratch: Path = Path()  # emptied after each benchmark

    def run(self, command: str, isa: str | None = None) -> float:
        """Seconds that a shell command takes, in the scratch folder, with the tools on PATH."""
        environment = dict(os.environ, PATH=f"{self.build / 'bin'}:{os.environ['PATH']}")
        environment.update({"KM_ISA": isa} if isa else {})
        piped = any(sign in command for sign in "|<>;")
        words = ["bash", "-eo", "pipefail", "-c", command] if piped else shlex.split(command)
        began = time.perf_counter()
        done = subprocess.run(words, cwd=self.scratch, env=environment, text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - began
        if done.returncode:
            raise Failure(f"{command}: {done.stderr.strip()}")
        return seconds

    def km(self, tool: str, *arguments: object) -> str:
        """A command line. A later -j among the arguments wins."""
        return shlex.join([f"km-{tool}", "-q", f"-j{self.threads}", *map(str, arguments)])

    def timing(self, command: str, isa: str | None = None) -> Timing:
        return lambda: self.run(command, isa)

    def medians(self, *timings: Timing) -> list[float]:
        """Takes the timings in turn, so that a change in the machine's pace hits them all."""
        rounds: list[list[float]] = []
        deadline = time.perf_counter() + SPARE_SECONDS
        while len(rounds) < self.repeats or (
                len(rounds) < SPARE_ROUNDS and time.perf_counter() < deadline):
            rounds.append([timing() for timing in timings])
        return [statistics.median(column) for column in zip(*rounds)]

    def versus(self, ours: Timing, theirs: Timing | None, against: str, target: float) -> Result:
        if not theirs:
            return Result(self.medians(ours)[0])
        our_time, their_time = self.medians(ours, theirs)
        return Result(our_time, their_time, against, target)

    def fits(self, model: str) -> list[dict[str, Any]]:
        self.run(self.km("show", "--json", "-o", "shown.json", model))
        fits: list[dict[str, Any]] = json.loads((self.scratch / "shown.json").read_text())["fits"]
        return fits

    @cached_property
    def rates(self) -> dict[str, float]:
        """Per second: bytes read, and float32 and int8 operations (two to a product)."""
        command = [str(self.build / "bench/floor"), str(self.threads)]
        rates: dict[str, float] = json.loads(subprocess.check_output(command))
        return rates

    def floor(self, table: Table, passes: int) -> float:
        """Seconds to read the rows or to do every product once, whichever is more."""
        rate = max(self.rates["float32"], self.rates["int8"] if table.dim >= WIDE else 0)
        products = table.rows * table.dim * table.k
        return passes * max(table.bytes / self.rates["read"], 2 * products / rate)


@dataclass
class Case:
    name: str
    measure: Callable[[Bench], Iterable[Result]]
