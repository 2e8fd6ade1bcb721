from holdwater.statistics import BETTER, CHANCE, FEWEST_OF_A_CLASS, TOO_FEW, WORSE

__all__ = ["BETTER", "CHANCE", "FEWEST_OF_A_CLASS", "TOO_FEW", "WORSE"]
