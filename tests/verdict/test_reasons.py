"""The manual's tables, held to the code."""

import re
from pathlib import Path

from liveness.verdict.hints import CHALLENGE_HINTS, HINTS
from liveness.verdict.reasons import REASONS, STATES

DOCS = Path(__file__).parents[2] / "docs"


def rows(page, heading):
    """Return the rows of each table whose first column has this heading, as lists of cells."""
    tables = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", (DOCS / page).read_text(), re.M)
    lines = "".join(tables).splitlines()
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines]


def test_every_state_is_listed():
    assert [state for state, _ in rows("reasons.md", "state")] == list(STATES)


def test_every_reason_is_listed_once_with_what_to_do():
    listed = rows("reasons.md", "reason")
    assert sorted(row[0] for row in listed) == sorted(REASONS)
    assert [reason for reason, meaning, cure, *_ in listed if not (meaning and cure)] == ["passed"]


def test_the_hints_are_listed_word_for_word():
    assert {row[0]: row[3] for row in rows("reasons.md", "reason") if any(row[3:])} == HINTS
    assert dict(rows("visits.md", "`challenge`")) == CHALLENGE_HINTS
