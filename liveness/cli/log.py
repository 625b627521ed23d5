"""`liveness log`: the audit trail, for people and for scripts."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from liveness.cli.common.options import FILE, json_option
from liveness.client.protocol import Outcome
from liveness.errors import LivenessError

if TYPE_CHECKING:
    from liveness.service.audit.reading import TrailReader
    from liveness.service.audit.records import Record
    from liveness.service.audit.summary import DaySummary

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def parse_since(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    text = text.strip()
    try:
        if text.lower() in _DAYS_AGO:
            day = date.today() - timedelta(_DAYS_AGO[text.lower()])
            return datetime.combine(day, time()).astimezone()
        if ago := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhdw])", text):
            return datetime.now().astimezone() - timedelta(seconds=float(ago[1]) * _UNITS[ago[2]])
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{text!r}: write 2027-01-31, '2027-01-31 18:00', today, yesterday, 30m, 12h or 7d."
        ) from None


@click.command("log")
@click.argument("trail", required=False, type=click.Path(path_type=Path))
@click.option("--config", type=FILE, help="Read the trail of the daemon with this service.toml.")
@click.option(
    "--since",
    metavar="WHEN",
    callback=parse_since,
    help="A date, a date and time, today, yesterday, or an age such as 30m, 12h or 7d.",
)
@click.option("--camera", metavar="NAME", multiple=True, help="Only this camera. Repeatable.")
@click.option(
    "--outcome",
    type=click.Choice(get_args(Outcome), case_sensitive=False),
    multiple=True,
    help="Only visits with this outcome. Repeatable.",
)
@click.option("-f", "--follow", is_flag=True, help="Go on printing new records, until Ctrl-C.")
@click.option("--summary", is_flag=True, help="One line for each day and camera.")
@json_option
def command(
    trail: Path | None,
    config: Path | None,
    since: datetime | None,
    camera: tuple[str, ...],
    outcome: tuple[str, ...],
    follow: bool,
    summary: bool,
    as_json: bool,
) -> None:
    """Show what happened at the doors: visits, outages, reloads and calibrations.

    TRAIL is an audit.jsonl or its folder. By default it is the running daemon's, or else the system
    service's or this user's. Times are local.
    """
    import msgspec

    from liveness.service.audit.reading import Selection, TrailReader
    from liveness.service.audit.summary import summarise

    if follow and summary:
        raise click.UsageError("Give --follow or --summary, not both.")
    if trail and config:
        raise click.UsageError("Give TRAIL or --config, not both.")
    reader = TrailReader(_trail_file(trail or _state_folder(config), is_folder=trail is None))
    records = filter(Selection(since, camera, outcome).holds, reader.read(follow))
    lines: Iterator[str]
    if as_json:
        rows = summarise(records) if summary else records
        lines = (msgspec.json.encode(row).decode() for row in rows)
    else:
        lines = map(_printable, _table(summarise(records)) if summary else map(_line, records))
    shown = False
    with contextlib.suppress(KeyboardInterrupt) if follow else contextlib.nullcontext():
        for line in lines:
            shown = True
            print(line, flush=follow)
    sys.stdout.flush()
    _remark(reader, camera, shown or follow)


def _state_folder(config: Path | None) -> Path:
    from liveness.config.loading import SYSTEM_CONFIG, load_config
    from liveness.service.control.client import Control

    if config:
        return Path(load_config(config).state_dir)
    with contextlib.suppress(LivenessError):
        if running := Control(timeout=2).status().state_dir:
            return Path(running)
    if os.access(SYSTEM_CONFIG, os.R_OK):
        return Path(load_config(SYSTEM_CONFIG).state_dir)
    own = Path(load_config(None).state_dir)
    if SYSTEM_CONFIG.parent.exists():
        click.echo(f"Reading {own}. For the system service's trail, use sudo.", err=True)
    return own


def _trail_file(path: Path, is_folder: bool) -> Path:
    from liveness.service.audit.trail import TRAIL_NAME

    return path / TRAIL_NAME if is_folder or os.path.isdir(path) else path  # noqa: PTH112 - never raises


def _line(record: Record) -> str:
    when = record.time.astimezone().isoformat(" ", "seconds")[:19]
    notes = [] if record.duration is None else [_duration(record.duration)]
    if record.kind == "visit":
        what: str = record.outcome
        if record.seconds_to_live is not None:
            notes.append(f"live after {_duration(record.seconds_to_live)}")
        if record.scores:
            notes.append(f"score {record.scores.mean:.2f}")
        notes += [record.origin if record.origin != "camera" else "", record.snapshot or ""]
    else:
        what = record.kind
        notes.append(record.detail)
    said = ", ".join(filter(None, notes))
    return f"{when}  {record.camera or '-':10}  {what:11}  {record.reason:14}  {said}".rstrip()


def _table(days: list[DaySummary]) -> Iterator[str]:
    width = max([6, *(len(day.camera) for day in days)])
    row = (
        f"{{:10}}  {{:{width}}}  {{:>6}}  {{:>5}}  {{:>6}}  {{:>9}}  {{:>7}}  {{:>8}}  {{}}".format
    )
    if days:
        counts = "visits", "live", "attack", "undecided", "outages"
        yield row("day", "camera", *counts, "down", "mostly undecided by")
    for day in days:
        numbers = day.visits, day.live, day.attack, day.undecided, day.outages
        down = _duration(day.outage_seconds) if day.outage_seconds else "-"
        reasons = ", ".join(f"{why} ({n})" for why, n in day.undecided_reasons.most_common(2))
        yield row(str(day.day), day.camera, *numbers, down, reasons).rstrip()


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _printable(text: str) -> str:
    """Nothing in a record may begin a line of its own, or steer the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _remark(reader: TrailReader, cameras: tuple[str, ...], shown: bool) -> None:
    if reader.damaged:
        lines = "1 line is" if reader.damaged == 1 else f"{reader.damaged:,} lines are"
        damage = f"{reader.path}: {lines} damaged, or not from an audit trail"
        if not (shown or reader.cameras):
            raise LivenessError(damage)
        click.echo(damage, err=True)
    if unknown := [name for name in cameras if name not in reader.cameras]:
        known = ", ".join(map(repr, sorted(reader.cameras))) or "none"
        click.echo(f"The trail has no camera {unknown[0]!r}; it has: {known}.", err=True)
    elif not shown:
        click.echo("No records match.", err=True)
