from holdwater.statistics import PROBE_COLUMNS

__all__ = ["PROBE_COLUMNS"]
