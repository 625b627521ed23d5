"""Doing the same calls on the same arrays again, without the checks and allocations around them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from liveness.images import Array


class CallPlan:
    """Makes calls that write into arrays, and remembers them.

    Code that works through a plan must not branch on its arrays' values, or compute with them in
    any other way: only views of them are safe.
    """

    def __init__(self, remember: bool = True) -> None:
        self._remember = remember
        self._steps: list[Callable[[], object]] = []

    def run(self, function: Callable[..., object], *arguments: object) -> None:
        function(*arguments)
        self._keep(partial(function, *arguments))

    def kernel(self, function: Callable[..., object], *arguments: object) -> None:
        """Run one of our kernels, which takes a ready buffer more quickly than an array."""
        self.run(function, *(a.data if isinstance(a, np.ndarray) else a for a in arguments))

    def opencv(self, function: Callable[..., Array], *arguments: object, **more: object) -> Array:
        """Return what an OpenCV function gives. Replays write into that same array."""
        result = function(*arguments, **more)
        self._keep(partial(function, *arguments, **more, dst=result))
        return result

    def replay(self) -> None:
        for step in self._steps:
            step()

    def _keep(self, step: Callable[[], object]) -> None:
        if self._remember:
            self._steps.append(step)


ONCE = CallPlan(remember=False)
