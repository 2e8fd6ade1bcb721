"""The report's statistics, as functions from tables to tables. docs/report.md describes their columns."""

from holdwater.analysis.statistics.describe import correlation, histogram, spread
from holdwater.analysis.statistics.labelled import auroc, risk_coverage, t_test
from holdwater.analysis.statistics.probes import agreement_by_probes

__all__ = ["agreement_by_probes", "auroc", "correlation", "histogram", "risk_coverage", "spread", "t_test"]
