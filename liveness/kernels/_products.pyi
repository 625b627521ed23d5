from liveness.images import Array

def multiply(
    rows: memoryview, vector: Array, scale: float, whole: memoryview, out: memoryview
) -> None: ...
