"""The rules of the verdict. Nothing here does I/O or reads a clock."""
