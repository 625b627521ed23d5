"""scikit-learn and SciPy are the extra `papers`: only fitting the papers' methods needs them."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from liveness.errors import LivenessError


@contextmanager
def papers_extra() -> Iterator[None]:
    """Turn a failed import of either into one line that says how to install both."""
    try:
        yield
    except ModuleNotFoundError as error:
        # They are named one by one, which works wherever this package was installed from.
        command = shlex.join([sys.executable, "-m", "pip", "install", "scikit-learn", "scipy"])
        raise LivenessError(
            f"the papers' methods need the extra `papers` (liveness[papers]); run: {command}"
        ) from error
