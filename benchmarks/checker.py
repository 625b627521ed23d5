"""Whether `Checker` agrees with `liveness replay`: python benchmarks/checker.py TAKE...

Each side is a process of its own that reads the same takes and prints a line of JSON for each
frame. The app's side keeps its libraries' default threads, which the command limits for itself.
With --cpu, their CPU time is compared too, start-up included.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys

APP = """
import json, sys
from pathlib import Path
from liveness import Checker
from liveness.capture.recording import read_frames

checker = Checker(sys.argv[1] or None)
for take in sys.argv[2:]:
    checker.reset()
    for frame in read_frames(Path(take)):
        print(json.dumps(checker.update(frame.image, frame.time).to_dict()))
"""
COMPARED = ("state", "reason", "faces", "visit", "hint", "challenge")


def run(*arguments):
    """Return a Python process's verdicts and its CPU seconds."""
    environment = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    lines = subprocess.check_output([sys.executable, *arguments], env=environment).splitlines()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return [[verdict[name] for name in COMPARED] for verdict in map(json.loads, lines)], seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("takes", nargs="+", help="videos or folders of frames")
    parser.add_argument("--model", default="")
    parser.add_argument(
        "--cpu", type=int, default=0, metavar="ROUNDS", help="needs a quiet machine"
    )
    args = parser.parse_args()
    model, ratios = ["--model", args.model] if args.model else [], []
    for _ in range(args.cpu or 1):
        replayed, replay_seconds = run("-m", "liveness", "replay", "--json", *model, *args.takes)
        checked, checker_seconds = run("-c", APP, args.model, *args.takes)
        ratios.append(checker_seconds / replay_seconds)
    same = sum(one == other for one, other in zip(replayed, checked, strict=True))
    live = sum(state == "live" for state, *_ in replayed)
    print(f"{len(args.takes)} takes: {same} of {len(replayed)} frames agree; {live} are live")
    if args.cpu:
        spread = f"{min(ratios):.3f} to {max(ratios):.3f}"
        print(f"Checker's CPU over replay's: median {statistics.median(ratios):.3f}, {spread}")
    sys.exit(same != len(replayed))


if __name__ == "__main__":
    main()
