"""The other libraries, in a process and an environment of their own."""
import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

from .results import Failure

# Each of these, if inherited, could slow a peer down.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONPATH")
THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")
HELD_TO_AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    # Its Haswell kernels crash on the block sizes that it derives from a larger cache.
    "OPENBLAS_L2_SIZE": "512",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_OPT_LEVEL": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
# Seconds for which OpenBLAS's idle threads keep spinning, which would slow whatever is timed next.
SPIN = 0.1


class Peers:
    def __init__(self, python: Path, threads: int, avx2: bool) -> None:
        environment = {name: value for name, value in os.environ.items() if name not in UNSET}
        environment.update({name: str(threads) for name in THREAD_COUNTS})
        # Idle OpenMP threads that spin take the cores from OpenBLAS's, and slow Faiss by half.
        environment["KMP_BLOCKTIME"] = "0"
        environment.update(HELD_TO_AVX2 if avx2 else {})
        self.command = [str(python), "-B", str(Path(__file__).with_name("peer_server.py"))]
        self.environment = environment
        self.process: subprocess.Popen[str] | None = None

    def ask(self, job: str, **arguments: object) -> dict[str, Any]:
        """Calls a function of peer_server."""
        if not self.process:
            self.process = subprocess.Popen(self.command, env=self.environment, text=True,
                                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        print(json.dumps([job, arguments], default=str), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            self.close()
            raise Failure(f"the peers' process ended during {job}")
        time.sleep(SPIN)
        answer: dict[str, Any] = json.loads(line)
        return answer

    def close(self) -> None:
        if self.process:
            self.process.communicate()
            self.process = None
