from liveness.images import Array

def sift(
    codes: Array, offsets: Array, tables: Array, floors: Array, places: Array, scores: Array
) -> int: ...
