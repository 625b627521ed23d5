"""The daemon's side of systemd: readiness, the watchdog, and log lines for the journal."""

import contextlib
import logging
import os
import socket
import sys

_PRIORITIES = {logging.ERROR: 3, logging.WARNING: 4}


class Notifier:
    """Speaks sd_notify(3). Outside systemd it does nothing."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._interval = int(os.environ.get("WATCHDOG_USEC") or 0) / 4e6
        self._fed = 0.0

    @property
    def present(self) -> bool:
        return bool(self._address)

    def tell(self, message: str) -> None:
        if self.present:
            with (
                contextlib.suppress(OSError),
                socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line,
            ):
                line.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)

    def feed_watchdog(self, now: float) -> None:
        if self._interval and now - self._fed >= self._interval:
            self._fed = now
            self.tell("WATCHDOG=1")


class _JournalFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"<{_PRIORITIES.get(record.levelno, 6)}>{super().format(record)}"


def start_logging() -> None:
    """Log to standard error: with a priority for the journal, or with the time for a person."""
    stderr = os.fstat(sys.stderr.fileno())
    journal = os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}"
    handler = logging.StreamHandler()
    handler.setFormatter(
        _JournalFormat() if journal else logging.Formatter("%(asctime)s %(message)s", "%F %T")
    )
    logging.raiseExceptions = False  # a log on a full disk must not stop the door
    logging.basicConfig(level=logging.INFO, handlers=[handler])
