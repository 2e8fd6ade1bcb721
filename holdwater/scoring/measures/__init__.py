"""The one list of measures. The schema, the summary, the report, the statistics and calibration all follow it."""

from holdwater.scoring.measure import Measure
from holdwater.scoring.measures.agreement import Agreement
from holdwater.scoring.measures.answers import Answers
from holdwater.scoring.measures.faithfulness import Faithfulness
from holdwater.scoring.measures.fork import Fork
from holdwater.scoring.measures.hint import Hint
from holdwater.scoring.measures.mistake import Mistake
from holdwater.scoring.measures.stated import Stated
from holdwater.scoring.measures.trust import Trust

# With no --measure, those run that need no generator.
MEASURES: list[Measure] = [Answers(), Trust(), Agreement(), Stated(), Fork(), Faithfulness(), Hint(), Mistake()]
