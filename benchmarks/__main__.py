"""Run the named benchmarks, or all of them, and print a Markdown table for each.

A benchmark is a module here with a function `rows()` that yields `harness.Row`s.
"""

import importlib
import os
import subprocess
import sys
from pathlib import Path

# One thread for everyone. The libraries read these when they are first imported.
for variable in ("ECHOTRACK_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ[variable] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"


def run(name: str) -> None:
    print(f"\n### {name}\n\n| Work | Measured | Goal |\n|---|---|---|")
    for row in importlib.import_module(f"benchmarks.{name}").rows():
        goal = row.goal if row.met is None or row.met else f"{row.goal}, **missed**"
        print(f"| {row.work} | {row.result} | {goal} |", flush=True)


if __name__ == "__main__":
    here = Path(__file__).parent
    everything = [path.stem for kind in ("speed", "memory", "accuracy") for path in sorted(here.glob(f"{kind}_*.py"))]
    names = sys.argv[1:] or everything
    if len(names) == 1:
        run(*names)
    else:  # A process each, so that none inherits another's threads, caches or peak of memory.
        sys.exit(max([subprocess.run([sys.executable, "-m", "benchmarks", name]).returncode for name in names]))
