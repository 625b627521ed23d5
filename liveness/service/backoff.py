"""Waiting between attempts."""


class Backoff:
    """Pauses that double. The default cap has a camera back within seconds of its return."""

    def __init__(self, first: float = 0.2, longest: float = 1.5) -> None:
        self._first = self._next = first
        self._longest = longest

    def pause(self) -> float:
        seconds, self._next = self._next, min(2 * self._next, self._longest)
        return seconds

    def reset(self) -> None:
        self._next = self._first
