"""What works without scikit-learn, SciPy and Matplotlib, which a default install lacks."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import liveness

from support.dataset import write_nuaa

WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "matplotlib"]))
from liveness.cli import main
main()
"""


def without_the_extra(*arguments):
    command = [sys.executable, "-c", WITHOUT, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def nuaa(tmp_path_factory):
    return write_nuaa(tmp_path_factory.mktemp("nuaa"), people=2, frames=5)


@pytest.mark.parametrize(("command", "method"), [("evaluate", "mblbp"), ("train", "iqa-ovlbp")])
def test_a_papers_method_names_the_install_command(nuaa, command, method, tmp_path):
    out = ("--out", tmp_path / "m.npz") if command == "train" else ()
    done = without_the_extra(command, nuaa, "--method", method, *out)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "extra `papers`" in line and "-m pip install scikit-learn scipy" in line


def test_every_pattern_that_stamps_a_cache_names_files():
    """A pattern that matched nothing would let changed code meet old results."""
    root = Path(liveness.__file__).parent
    sources = [*root.glob("papers/*.py"), *root.glob("evaluation/*.py")]
    patterns = {p for source in sources for p in re.findall(r'"(\S+\.py)"', source.read_text())}
    assert "papers/faces.py" in patterns
    assert [pattern for pattern in patterns if not any(root.glob(pattern))] == []
