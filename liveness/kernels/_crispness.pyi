from liveness.images import Array

def ratios(
    image: Array, near: Array, middle: Array, far: Array, over: Array, out: Array
) -> None: ...
