"""Scores a shard: parse it, run each measure after what it needs, and tabulate.

`prepare` needs no model, so helper processes run it for the next shards while `finish` keeps the device busy.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from holdwater.meter import Meter
from holdwater.replies import Reading
from holdwater.scoring.measure import GENERATOR, MODELS, NLI, Measure
from holdwater.scoring.measures import MEASURES
from holdwater.scoring.nli import SharedNli
from holdwater.scoring.parse import parse
from holdwater.scoring.probing.asking import Asker
from holdwater.scoring.settings import LIMITS, ScoringSettings
from holdwater.scoring.shard import ParsedShard
from holdwater.scoring.tabulate import add_columns, tabulate


@dataclass(frozen=True)
class Pipeline:
    measures: Sequence[Measure]
    """Each comes after those that it needs or uses."""
    settings: ScoringSettings
    encode: Callable[[list[str]], Any] = list

    def needing(self, model: str) -> list[Measure]:
        return [measure for measure in self.measures if model in measure.needs]

    @property
    def limits_pairs(self) -> bool:
        return any("max_pairs" in measure.options for measure in self.measures)

    def binding(self, precision: str) -> dict[str, Any]:
        """The settings that these measures depend on, and no others."""
        theirs, ours = ({name for each in measures for name in each.options} for measures in (MEASURES, self.measures))
        bound = {name: value for name, value in self.settings.binding().items() if name not in theirs - ours}
        bound |= {"precision": precision} if self.needing(NLI) else {}
        own = {f"{measure.name} settings": dict(measure.settings) for measure in self.measures if measure.settings}
        return bound | own | {"limits": LIMITS}

    def prepare(self, rows: pa.Table, meter: Meter, readings: Sequence[Reading | None] | None = None) -> ParsedShard:
        with meter.stage("parse"):
            shard = parse(rows, self.settings, meter, self.limits_pairs, readings)
        shard.encode, chosen = self.encode, {*MODELS, *(measure.name for measure in self.measures)}
        for measure in self.measures:
            with meter.stage(measure.name):
                shard.prepared[measure.name] = measure.prepare(shard)
            if chosen.intersection([*measure.needs, *measure.uses]) <= shard.computed:
                self._compute(measure, shard)
        return shard

    def probe(self, shard: ParsedShard, asker: Asker, nli: SharedNli | None) -> pa.Table:
        """The shard's rows with the columns that need the generator, to be saved before scoring goes on."""
        rows, shard.asker, shard.nli = shard.rows, asker, nli
        for measure in self.needing(GENERATOR):
            with nli.turn if nli else nullcontext():
                self._compute(measure, shard)
            for column in measure.columns:
                rows = rows.append_column(column.field(), shard.scores[column.name])
        return rows

    def finish(self, shard: ParsedShard, nli: SharedNli | None, schemas: dict[str, pa.Schema]) -> dict[str, pa.Table]:
        shard.encode, shard.nli, shard.asker = self.encode, nli, None
        for measure in self.needing(GENERATOR):  # `probe` has put them into the rows
            shard.scores |= {column.name: shard.rows[column.name].combine_chunks() for column in measure.columns}
            shard.computed.add(measure.name)
        with nli.turn if nli else nullcontext():
            for measure in self.measures:
                self._compute(measure, shard)
        with shard.meter.stage("tabulate"):
            return tabulate(shard, schemas)

    def _compute(self, measure: Measure, shard: ParsedShard) -> None:
        if measure.name in shard.computed:
            return
        for earlier in self.measures:
            if earlier.name in (*measure.needs, *measure.uses):
                self._compute(earlier, shard)
        with shard.meter.stage(measure.name):
            add_columns(shard, measure, measure.compute(shard))
        shard.computed.add(measure.name)
        shard.prepared.pop(measure.name, None)
