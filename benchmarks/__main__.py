"""Run the named benchmarks, or all of them, and print a Markdown table for each.

A benchmark is a module here with a function `rows()` that yields `harness.Row`s.
"""

import importlib
import os
import sys
from pathlib import Path

# One thread for everyone. The libraries read these when they are first imported.
for variable in ("ECHOTRACK_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ[variable] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

if __name__ == "__main__":
    everything = [path.stem for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))]
    for name in sys.argv[1:] or everything:
        module = importlib.import_module(f"benchmarks.{name}")
        if hasattr(module, "rows"):
            print(f"\n### {name}\n\n| Work | Measured | Goal |\n|---|---|---|")
            for row in module.rows():
                goal = row.goal if row.met is None or row.met else f"{row.goal}, **missed**"
                print(f"| {row.work} | {row.result} | {goal} |", flush=True)
