"""A generator whose behaviour a test writes as a function."""

import pyarrow as pa

from holdwater.api.explanations import read_synonyms
from holdwater.engine.generation import EngineSettings, plan_generator
from holdwater.engine.model_files import ModelStore
from holdwater.meter import Meter
from holdwater.scoring.measures.faithfulness import Faithfulness
from holdwater.scoring.pipeline import Pipeline
from holdwater.scoring.probing.asking import Asker
from holdwater.scoring.probing.generate import generate_replies
from holdwater.scoring.probing.settings import ProbeSettings
from holdwater.scoring.schema import questions_schema
from holdwater.scoring.settings import ScoringSettings

CUE = "Final Answer and Overall Confidence (0-100):"
CHAIN = f"Step 1: Add them, Confidence: 90%\n{CUE} 7, 80%"
APPLES = {"id": "a", "question": "Ann buys 3 red apples and 4 pears. How many fruits has she?", "gold": "7"}


def asked(request):
    """The text that a request is about."""
    return request.messages[-1]["content"].rpartition("Question: ")[2]


class Scripted:
    name = "scripted"

    def __init__(self, script):
        self.script, self.calls = script, []

    def generate(self, requests):
        self.calls.append(requests)
        return [self.script(request) for request in requests]


class Probed:
    """Runs a script over questions, with no probes unless they are asked for."""

    def __init__(self, script, questions=(APPLES,), carried=None, **options):
        generator, meter = Scripted(script), Meter()
        tested = Faithfulness().prompts if (faithfulness := options.pop("faithfulness", False)) else {}
        options = {"samples": 0, "paraphrases": 0, **options}
        scoring = ScoringSettings(**{name: options.pop(name) for name in ("top_k", "score_text") if name in options})
        probing = ProbeSettings(**options).for_job(tested, read_synonyms)
        asker = Asker(plan_generator(EngineSettings(generator), ModelStore()).load(), probing, scoring, meter)
        self.table, readings = generate_replies(pa.Table.from_pylist(list(questions), questions_schema(carried)), asker)
        if faithfulness:
            pipeline = Pipeline([Faithfulness()], scoring)
            self.table = pipeline.probe(pipeline.prepare(self.table, meter, readings), asker, None)
        self.rows, self.calls, self.counts = self.table.to_pylist(), generator.calls, meter.counts

    def paraphrases(self, row=0):
        return [reply["paraphrase"] for reply in self.rows[row]["replies"] if reply["role"] == "paraphrased"]
