"""From `--measure` to the measures of a job, in the order in which they can run."""

import json
import re
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

import pyarrow as pa

from holdwater.errors import SettingsError, require_choice
from holdwater.scoring.measure import GENERATOR, NLI, Column, Measure
from holdwater.scoring.measures import MEASURES
from holdwater.scoring.schema import CORE_SCHEMAS, RESERVED_NAMES

Chosen = str | Measure | Sequence[str | Measure] | None


def choose_measures(measure: Chosen, also: Collection[str] = (), among: Collection[str] | None = None) -> list[Measure]:
    """The measures that are named or given, `also` those, and all that they need.

    With none named: the built-in ones that need no generator, or those of them that are `among` an older folder's.
    """
    known = {each.name: each for each in MEASURES}
    if measure is None:
        measure = [name for name in known if GENERATOR not in known[name].needs and (among is None or name in among)]
    elif not isinstance(measure, list | tuple):
        measure = [measure]  # type: ignore[list-item]
    elif not measure:
        raise SettingsError("--measure needs at least one measure")
    for own in (each for each in measure if not isinstance(each, str)):
        known[_checked(own, known).name] = own
    after: dict[str, list[str]] = {}
    wanted = [*(each if isinstance(each, str) else each.name for each in measure), *also]
    while wanted:
        require_choice("measure", name := wanted.pop(), known)
        if name not in after:
            after[name] = [need for need in known[name].needs if need not in (NLI, GENERATOR)]
            wanted += after[name]
    graph = {name: [*after[name], *(after.keys() & set(known[name].uses))] for name in known if name in after}
    try:
        return [known[name] for name in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        raise SettingsError(f"measures need each other in a circle: {' > '.join(error.args[1])}") from error


def _checked(measure: Any, known: dict[str, Measure]) -> Measure:
    if isinstance(measure, type) or Measure not in type(measure).__mro__ or "compute" not in _defined(type(measure)):
        raise SettingsError(
            f"--measure takes a name, or an instance of a subclass of holdwater.Measure with `compute`, not {measure!r}"
        )
    name, columns = getattr(measure, "name", None), getattr(measure, "columns", None)
    if not isinstance(name, str) or not re.fullmatch(r"\w+", name) or name in (*known, NLI, GENERATOR, "confidence"):
        raise SettingsError(f"a measure needs a `name` of one word that no other has, not {name!r}")
    if not columns or not all(isinstance(each, Column) and isinstance(each.type, pa.DataType) for each in columns):
        raise SettingsError(f"the measure {name} needs `columns`: a list of holdwater.Column, each with an Arrow type")
    if isinstance(measure.needs, str) or isinstance(measure.uses, str):
        raise SettingsError(f"the measure {name} must give `needs` and `uses` as lists")
    taken = {column.name.lower() for other in known.values() for column in other.columns} | RESERVED_NAMES
    allowed = {"scores"} if GENERATOR in measure.needs else CORE_SCHEMAS.keys()
    for column in columns:
        if column.name.lower() in taken:
            raise SettingsError(f"the measure {name} has a column {column.name!r}, and that name is taken")
        if not column.tables or not set(column.tables) <= allowed:
            raise SettingsError(f"the measure {name} can put {column.name!r} only in {' and '.join(allowed)}")
        taken.add(column.name.lower())
    try:
        json.dumps(dict(measure.settings), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"the `settings` of the measure {name} must be a dict of plain JSON ({error})") from error
    return measure


def _defined(kind: type) -> set[str]:
    return {name for base in kind.__mro__ if base is not Measure for name in vars(base)}
