"""Waiting between attempts."""


class Backoff:
    """Pauses that grow. The default cap has a camera back within seconds of its return."""

    def __init__(self, first: float = 0.2, longest: float = 1.5, factor: float = 2.0) -> None:
        self._first = self._next = first
        self._longest, self._factor = longest, factor

    def pause(self) -> float:
        seconds, self._next = self._next, min(self._factor * self._next, self._longest)
        return seconds

    def reset(self) -> None:
        self._next = self._first
