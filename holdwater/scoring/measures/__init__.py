"""The one list of measures. The schema, the summary, the report, the statistics and calibration all follow it."""

from holdwater.scoring.measure import Measure
from holdwater.scoring.measures.agreement import Agreement
from holdwater.scoring.measures.answers import Answers
from holdwater.scoring.measures.audit import Audit
from holdwater.scoring.measures.faithfulness import Faithfulness
from holdwater.scoring.measures.fork import Fork
from holdwater.scoring.measures.hint import Hint
from holdwater.scoring.measures.judge import Judge
from holdwater.scoring.measures.mistake import Mistake
from holdwater.scoring.measures.stated import Stated
from holdwater.scoring.measures.support import Consistency, Grounding
from holdwater.scoring.measures.trust import Trust

DEFAULT_MEASURES: list[Measure] = [Answers(), Audit(), Trust(), Agreement(), Stated(), Fork()]
MEASURES: list[Measure] = [*DEFAULT_MEASURES, Consistency(), Grounding(), Judge(), Faithfulness(), Hint(), Mistake()]
