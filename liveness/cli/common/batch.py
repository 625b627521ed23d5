"""Working through many inputs when some of them are bad."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import click

from liveness.capture.quiet import quiet_decoders
from liveness.errors import LivenessError

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """Spell out what a file's name may hold that would break a line or steer the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


class Batch:
    """Reports each failure as one line, carries on, and fails at the end."""

    def __init__(self) -> None:
        self._failed = False

    @contextmanager
    def item(self) -> Iterator[None]:
        try:
            with quiet_decoders():
                yield
        except BrokenPipeError:
            raise
        except (LivenessError, OSError) as error:
            self.fail(str(error))

    def fail(self, text: str) -> None:
        self._failed = True
        click.echo(f"Error: {one_line(text)}", err=True)

    def finish(self) -> None:
        if self._failed:
            raise SystemExit(1)
