"""Working through many inputs when some of them are bad."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from liveness.capture.quiet import quiet_decoders
from liveness.errors import LivenessError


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
            self._failed = True
            click.echo(f"Error: {error}", err=True)

    def finish(self) -> None:
        if self._failed:
            raise SystemExit(1)
