"""Face liveness for door cameras.

An app with frames of its own starts at `Checker`, and one beside the daemon at `liveness.client`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from liveness.errors import LivenessError

if TYPE_CHECKING:
    from liveness.checker import Checker, Result

__all__ = ["Checker", "LivenessError", "Result"]

if not TYPE_CHECKING:

    def __getattr__(name):
        """Load the checker on first use: the client must work without NumPy and OpenCV."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("liveness.checker"), name)
