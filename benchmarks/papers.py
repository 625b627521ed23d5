"""Time the MB-LBP paper on a dataset, from an empty cache and again from a full one.

python benchmarks/papers.py NUAA [--sweep]
"""

import os
import subprocess
import sys
import tempfile
import time


def main():
    command = [sys.executable, "-m", "liveness", "evaluate", "--method", "mblbp", *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as cache:
        for start, output in (("cold", None), ("cached", subprocess.DEVNULL)):
            began = time.monotonic()
            subprocess.run(
                command, env={**os.environ, "LIVENESS_CACHE": cache}, stdout=output, check=True
            )
            print(
                f"{start}: {time.monotonic() - began:.0f} s on {os.cpu_count()} cores", flush=True
            )


if __name__ == "__main__":
    main()
