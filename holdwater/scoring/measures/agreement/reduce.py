from holdwater.scoring.measures.agreement.entail import reduce

__all__ = ["reduce"]
