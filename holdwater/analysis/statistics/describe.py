from holdwater.analysis.statistics.ranking import HAIR

__all__ = ["HAIR"]
