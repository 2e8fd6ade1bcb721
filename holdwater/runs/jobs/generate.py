"""`run`: questions in; generated explanations, their probes and their scores out."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.engine.devices import resolve_device
from holdwater.engine.entailment.protocol import UserEntailment
from holdwater.errors import RunFolderError
from holdwater.meter import Meter
from holdwater.runs.job import Cost, Work
from holdwater.runs.jobs.score import ScoreJob, ScoringPlan
from holdwater.runs.sizing import FEWER_PROBES, replies_asked, rows_within
from holdwater.scoring.measure import GENERATOR
from holdwater.scoring.pipeline import Pipeline
from holdwater.scoring.probing.asking import Asker
from holdwater.scoring.probing.generate import generate_replies, generated_schema
from holdwater.scoring.probing.settings import ProbeSettings
from holdwater.scoring.tabulate import table_of

# A shard's replies, in tokens if each is as long as it may be. No clock decides these, so the same command always
# makes the same batches, and so the same text.
_MOST_TOKENS = 25_000_000  # 100 MB of text
_MOST_TOKENS_ON_A_CPU = 64 * 512  # a full batch, which takes a small model a few minutes
_MOST_TOKENS_FOR_NLI_ON_A_CPU = 512 * 512
_MOST_TOKENS_FROM_A_SERVER = 1_024 * 512  # what an outage makes a user ask for, and perhaps pay for, again


class GenerateJob(ScoreJob):
    name = "run"

    def __init__(self, probing: ProbeSettings, questions: pa.Schema, plan: ScoringPlan) -> None:
        super().__init__(generated_schema(questions), plan)
        assert plan.generator and plan.engine
        generator = plan.generator
        tested = any(measure.name == "faithfulness" for measure in self._pipeline.measures)
        asked = {"faithfulness": tested, "top_k": self._pipeline.settings.top_k}  # the prompt for words names k
        self.settings = generator.binding() | probing.binding() | asked | self.settings
        self.models = {"model": generator.identity, **self.models}
        self._generator, self._engine, self._probing = generator, plan.engine, probing

    def room_for(self, batch: pa.RecordBatch) -> np.ndarray:
        return np.zeros(len(batch))

    def cost(self, rows: pa.Table, prepared: Any) -> Cost:
        replies = replies_asked(self._probing, self._probing.paraphrases)
        # Progress is told as if replies took half of their room, and each measure that asks again took two more.
        share = replies / (replies + 2 * len(self._pipeline.needing(GENERATOR)))
        return Cost(np.full(len(rows), replies * self._probing.max_tokens), {"generated_tokens": 2 * share})

    def rows_at_once(self, work: np.ndarray, meter: Meter) -> int:
        generator = self._generator
        if generator.engine in ("transformers", "vllm") and resolve_device(generator.settings.device) == "cpu":
            return rows_within(work, _MOST_TOKENS_ON_A_CPU)
        if generator.engine == "openai":
            return rows_within(work, _MOST_TOKENS_FROM_A_SERVER)
        nli = self._nli.load(meter) if self._nli else None
        is_on_a_cpu = nli and not nli.is_asynchronous and not isinstance(nli, UserEntailment)
        return rows_within(work, _MOST_TOKENS_FOR_NLI_ON_A_CPU if is_on_a_cpu else _MOST_TOKENS)

    def advice(self) -> str | None:
        return " ".join(filter(None, [FEWER_PROBES, super().advice()]))

    def process(self, work: Work) -> dict[str, pa.Table]:
        # A resumed shard is prepared again, so what preparing counts stays out of the record that is kept.
        shard, preparing = None, Meter()

        def generate() -> pa.Table:
            nonlocal shard
            self.load_nli(work.meter)
            asker = Asker(self._engine.get(work.meter), self._probing, self._pipeline.settings, work.meter)
            with work.meter.stage("probe"):
                rows, readings = generate_replies(work.rows, asker)
            shard = self._pipeline.prepare(rows, preparing, readings)
            shard.meter = work.meter
            return self._pipeline.probe(shard, asker, self._nli)

        rows = work.keep(generate)
        work.meter.add(preparing.counts, preparing.seconds, {})
        return self.score(rows if shard else self._resumed(rows, work.rows), work.meter, shard)

    def _resumed(self, kept: pa.Table, questions: pa.Table) -> pa.Table:
        """What was generated, beside today's reading of the questions. An earlier release may have kept it."""
        places = pc.index_in(kept["id"], questions["id"].combine_chunks())
        if places.null_count or len(places.unique()) != len(questions):
            raise RunFolderError("the kept text is for other questions; `holdwater score` takes the folder as it is")
        asked = [column.field() for measure in self._pipeline.needing(GENERATOR) for column in measure.columns]
        schema = pa.schema([*generated_schema(questions.schema), *asked])
        made = {"kind", "replies", *(field.name for field in asked)}.intersection(kept.column_names)
        columns = {name: questions[name].take(places) for name in questions.column_names}
        return table_of(columns | {name: kept[name].cast(schema.field(name).type) for name in made}, schema, len(kept))

    def _use(self, pipeline: Pipeline) -> None:
        super()._use(pipeline)
        self.prepare = None  # there is nothing to read before generating
