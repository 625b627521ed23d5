import json
import subprocess
import sys

from conftest import write_frames


def test_bench_reports_everything_that_needs_no_peer(scene_model, tmp_path):
    take = write_frames(tmp_path, [("person", 1)], 24)
    options = ["--model", scene_model, "--rounds", "1", "--cameras", "2", "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "liveness", "bench", take, *options], capture_output=True, text=True
    )
    assert done.returncode == 0 and "no peer" in done.stderr, done.stderr
    rows = list(map(json.loads, done.stdout.splitlines()))
    faces = {(r["comparison"], r["name"]): r["faces"] for r in rows if "comparison" in r}
    assert ("LBP and 4x4 histograms, 128x128", "scikit-image and NumPy") in faces
    assert ("decoding, 640x480", "MJPEG, quality 80") in faces
    assert faces["a face, 640x480", "liveness"] == 1
    assert faces["empty scene", "liveness"] == 0
    assert faces["simulated faces, liveness", "ten, 1280x720"] == 10
    figures = {row["measure"]: row["value"] for row in rows if "measure" in row}
    assert 200 <= round(figures["first usable face to live, median"]) < 800  # on the take's clock
    assert figures["2 MJPEG cameras, two with a visitor, the slowest"] > 0
    assert {"decoded frame to subscriber, 99th percentile", "liveness check"} <= set(figures)
