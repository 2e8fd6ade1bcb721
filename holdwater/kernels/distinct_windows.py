"""Moved to `window_layers`."""

from holdwater.kernels.window_layers import PADDING, Pair, distinct_windows

__all__ = ["PADDING", "Pair", "distinct_windows"]
