"""Secrets from files and from the environment."""

import pytest

from liveness.config.secrets import read_secret
from liveness.errors import LivenessError

VARIABLE = "LIVENESS_TEST_SECRET"


def test_a_file_goes_before_the_environment(tmp_path, monkeypatch):
    assert read_secret(None, VARIABLE) is None
    monkeypatch.setenv(VARIABLE, "from the environment")
    assert read_secret(None, VARIABLE) == "from the environment"
    (tmp_path / "secret").write_bytes("hünter 2\r\n".encode("utf-8-sig"))
    assert read_secret(tmp_path / "secret", VARIABLE) == "hünter 2"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        (b"\n", "alone, on one line"),
        (b"admin\nhunter2", "alone, on one line"),
        ("hunter2".encode("utf-16"), "not UTF-8"),
        pytest.param(b"hunter2" * 1000, "over the limit", id="long"),
    ],
)
def test_a_bad_file_is_named_and_not_quoted(tmp_path, monkeypatch, content, cause):
    monkeypatch.setenv(VARIABLE, "no stand-in for a file that was named")
    if content is not None:
        (tmp_path / "secret").write_bytes(content)
    with pytest.raises(LivenessError, match=f"secret: .*{cause}") as caught:
        read_secret(tmp_path / "secret", VARIABLE)
    assert "hunter" not in str(caught.value)
