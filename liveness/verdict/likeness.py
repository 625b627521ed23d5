"""Comparing faces by their embeddings, without NumPy, which the supervisor does not load."""

import math
from collections.abc import Sequence


def likeness(embedding: bytes, others: Sequence[bytes]) -> float:
    """Return the cosine to the nearest of `others`, or 1 if they are of another model's size."""
    one = memoryview(embedding).cast("f")
    cosines = (
        sum(a * b for a, b in zip(one, two, strict=True))
        / (math.hypot(*one) * math.hypot(*two) or 1)
        for two in (memoryview(other).cast("f") for other in others)
        if len(two) == len(one)
    )
    return max(cosines, default=1.0)
