"""The compiled kernels of ext/. They check no bounds, so each has one wrapper that guards it."""
