import json
import subprocess
import sys

from conftest import write_frames


def test_bench_reports_every_comparison_that_needs_no_peer(scene_model, tmp_path):
    take = write_frames(tmp_path, [("person", 1)], 6)
    options = ["--model", scene_model, "--rounds", "1", "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "liveness", "bench", take, *options], capture_output=True, text=True
    )
    assert done.returncode == 0 and "no peer" in done.stderr
    faces = {
        (r["comparison"], r["name"]): r["faces"] for r in map(json.loads, done.stdout.splitlines())
    }
    assert ("LBP and 4x4 histograms, 128x128", "scikit-image and NumPy") in faces
    assert faces["a face, 640x480", "liveness"] == 1
    assert faces["empty scene", "liveness"] == 0
