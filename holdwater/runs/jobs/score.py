"""`score`: saved explanations in, scores out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from holdwater.analysis.calibration.model import Confidence
from holdwater.engine.generation import Engine, GeneratorPlan
from holdwater.inputs import Source
from holdwater.meter import Meter
from holdwater.paths import FilePath
from holdwater.runs.calibration import open_calibration
from holdwater.runs.job import Cost, Job, OnDemand, Work
from holdwater.runs.sizing import Pace, chain_work, memory_shares, ways_to_ask_less
from holdwater.scoring.measure import GENERATOR, LANGUAGE_MODEL
from holdwater.scoring.nli import SharedNli
from holdwater.scoring.pipeline import Pipeline
from holdwater.scoring.schema import CORE_SCHEMAS, QUESTION_FIELDS, REPLY_FIELDS, renamed_apart
from holdwater.scoring.shard import ParsedShard


class ScoringPlan(NamedTuple):
    pipeline: Pipeline
    nli: SharedNli | None
    """None where no pair can need it."""
    settings: dict[str, Any]
    generator: GeneratorPlan | None = None
    engine: OnDemand[Engine] | None = None
    """The generator, once it is loaded."""
    stays_loaded: bool = False

    def fields(self, table: str, inherited: Sequence[pa.Field] = ()) -> list[pa.Field]:
        # The generator's columns come last, where a run that is scored again has them too.
        asking = self.pipeline.needing(GENERATOR)
        columns = [column for measure in self.pipeline.measures if measure not in asking for column in measure.columns]
        columns += [column for measure in asking for column in measure.columns]
        fields = [*CORE_SCHEMAS[table], *(column.field() for column in columns if table in column.tables), *inherited]
        return list({field.name: field for field in fields}.values())


class ScoreJob(Job):
    name = "score"

    def __init__(self, rows: pa.Schema, plan: ScoringPlan) -> None:
        self._plan, self._nli, self._pace = plan, plan.nli, Pace()
        self.settings, self.models = dict(plan.settings), {"nli": plan.nli.plan.identity} if plan.nli else {}
        for measure in plan.pipeline.needing(LANGUAGE_MODEL):
            assert plan.generator
            self.models[measure.name] = plan.generator.identity
            self.settings[f"{measure.name} settings"] = dict(measure.settings) | plan.generator.binding()
        self._gates: dict[str, Any] = {}
        self._carried = {
            "scores": [field for field in rows if field not in QUESTION_FIELDS and field.name != "replies"],
            "explanations": [field for field in rows.field("replies").type.value_type if field not in REPLY_FIELDS],
        }
        # A described column of the input comes from the generator of the run that is scored again.
        self._inherited = [field for field in self._carried["scores"] if field.metadata]
        self._use(replace(plan.pipeline, encode=plan.nli.plan.encode) if plan.nli else plan.pipeline)

    def calibrate(self, path: FilePath, made_by: dict[str, Any] | None = None) -> None:
        """`made_by` is the manifest of the run that is scored again."""
        measures = self._pipeline.measures
        file = open_calibration(path, self, measures, made_by)
        self.settings["calibration"], self._gates = file.digest, {"gates": file.gates_to_json()}
        self._use(replace(self._pipeline, measures=[*measures, Confidence(file, [each.name for each in measures])]))

    def contents(self) -> dict[str, Any]:
        generated = [column.name for measure in self._pipeline.needing(GENERATOR) for column in measure.columns]
        return {
            "measures": [measure.name for measure in self._pipeline.measures],
            "columns": {table: [field.name for field in self._ours(table)] for table in CORE_SCHEMAS},
            "generated": list(dict.fromkeys([*generated, *(field.name for field in self._inherited)])),
            "counts": {name: words for measure in self._pipeline.measures for name, words in measure.counts.items()},
            **self._gates,
        }

    @property
    def in_flight(self) -> int:
        return self._nli.in_flight if self._nli and not self._plan.engine else 1

    def room_for(self, batch: pa.RecordBatch) -> np.ndarray:
        return memory_shares(batch["replies"], batch.nbytes, self._pipeline.settings.max_pairs)

    def cost(self, rows: pa.Table, prepared: ParsedShard) -> Cost:
        if not self._nli:
            return super().cost(rows, prepared)
        pairs, work = chain_work(rows, prepared)
        return Cost(work + 1, {"nli_pairs": work.sum() / max(pairs.sum(), 1)})

    def rows_at_once(self, work: np.ndarray, meter: Meter) -> int:
        """A GPU needs seconds for any shard that fits in memory, and would wait if it were cut."""
        count = self._pace.rows_at_once(work)
        return count if count < len(work) and self._nli and not self._nli.load(meter).is_asynchronous else len(work)

    def took(self, work: np.ndarray, meter: Meter) -> None:
        self._pace.took(work.sum(), sum(meter.seconds.get(stage, 0) for stage in ("entail", "recheck")))

    def advice(self) -> str | None:
        return ways_to_ask_less(self._pipeline.settings) if self._nli else None

    def load_nli(self, meter: Meter) -> None:
        """Before a language model: vLLM takes the memory that it finds, and a broken model should fail early."""
        if self._nli:
            self._nli.load(meter)

    def process(self, work: Work) -> dict[str, pa.Table]:
        return self.score(work.rows, work.meter, work.prepared)

    def score(self, rows: pa.Table, meter: Meter, shard: ParsedShard | None = None) -> dict[str, pa.Table]:
        shard = shard or self._pipeline.prepare(rows, meter)
        shard.rows, shard.meter = rows, meter
        if self._plan.engine:
            self.load_nli(meter)
            shard.engine = self._plan.engine.get
        return self._pipeline.finish(shard, self._nli, self.schemas)

    def close(self) -> None:
        if self._plan.engine and not self._plan.stays_loaded:
            self._plan.engine.close()

    def _use(self, pipeline: Pipeline) -> None:
        self._pipeline, self.schemas = pipeline, {}
        self.prepare = pipeline.prepare
        last = {column.name for column in Confidence.columns if self._gates}
        for table, carried in self._carried.items():
            fields = [*self._ours(table), *(field for field in carried if not field.metadata)]
            self.schemas[table] = pa.schema(sorted(fields, key=lambda field: field.name in last))

    def _ours(self, table: str) -> list[pa.Field]:
        return self._plan._replace(pipeline=self._pipeline).fields(table, self._inherited if table == "scores" else ())


def kept_apart(source: Source, plan: ScoringPlan, is_calibrated: bool) -> Source:
    """Renames the input's columns that are named like those of the job's measures."""
    ours = {field.name for table in CORE_SCHEMAS for field in plan.fields(table) if field.metadata}
    ours |= {column.name for column in Confidence.columns if is_calibrated}

    def renamed(fields: Any) -> list[pa.Field]:
        plain = iter(renamed_apart((field for field in fields if not field.metadata), ours))
        return [field if field.metadata else next(plain) for field in fields]

    schema = pa.schema(renamed(source.schema))
    if (at := schema.get_field_index("replies")) >= 0:
        reply = pa.struct([*REPLY_FIELDS, *renamed(list(schema[at].type.value_type)[len(REPLY_FIELDS) :])])
        schema = schema.set(at, pa.field("replies", pa.list_(reply)))

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in source.batches():
            views = [column.view(field.type) for column, field in zip(batch.columns, schema, strict=False)]
            yield pa.record_batch([*views, batch["place"], batch["cause"]], [*schema.names, "place", "cause"])

    return source if schema == source.schema else replace(source, schema=schema, batches=batches)
