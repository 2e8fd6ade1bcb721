"""From `--measure` to the measures of a job, in the order in which they can run."""

import json
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pyarrow as pa

from holdwater.errors import SettingsError, first_line, require_choice
from holdwater.options import Settings, option
from holdwater.paths import FilePath
from holdwater.scoring.measure import GENERATOR, MODELS, Column, Measure
from holdwater.scoring.measures import DEFAULT_MEASURES, MEASURES
from holdwater.scoring.schema import CORE_SCHEMAS, RESERVED_NAMES


@dataclass(frozen=True)
class MeasureSettings(Settings):
    panel = "Scoring"
    measure: Sequence[str | Measure] | None = option(
        None,
        f"One of {', '.join(each.name for each in MEASURES)}, or your own as package.module:Name. "
        f"The first {len(DEFAULT_MEASURES)} run if none is named.",
        "NAME",
        check=lambda measure: None,  # choose_measures names the fault
    )
    calibration: FilePath | None = option(None, "Add a confidence column, with a file from `calibrate`.")


def choose_measures(measure: Sequence[str | Measure] | None, also: Collection[str] = ()) -> list[Measure]:
    """The measures that are named or given, `also` those, and all that they need."""
    known = {each.name: each for each in MEASURES}
    if measure is None:
        measure = [each.name for each in DEFAULT_MEASURES]
    elif not measure:
        raise SettingsError("--measure needs at least one measure")
    measure = [_imported(each) if isinstance(each, str) and ":" in each else each for each in measure]
    for own in (each for each in measure if not isinstance(each, str)):
        known[_checked(own, known).name] = own
    after: dict[str, list[str]] = {}
    wanted = [*(each if isinstance(each, str) else each.name for each in measure), *also]
    while wanted:
        require_choice("measure", name := wanted.pop(), known)
        if name not in after:
            after[name] = [need for need in known[name].needs if need not in MODELS]
            wanted += after[name]
    graph = {name: [*after[name], *(after.keys() & set(known[name].uses))] for name in known if name in after}
    try:
        return [known[name] for name in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        raise SettingsError(f"measures need each other in a circle: {' > '.join(error.args[1])}") from error


def _imported(name: str) -> Measure:
    """A class is made with no arguments. The module may lie in the current folder, as with `python -m`."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found = resolve_name(name)
        return found() if isinstance(found, type) else found
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise SettingsError(f"--measure {name} can't be loaded: {first_line(error)}") from error


def _checked(measure: Any, known: dict[str, Measure]) -> Measure:
    if Measure not in type(measure).__mro__ or type(measure).compute is Measure.compute:
        raise SettingsError(
            f"--measure takes a name, or an instance of a subclass of holdwater.Measure with `compute`, not {measure!r}"
        )
    name, columns = getattr(measure, "name", None), getattr(measure, "columns", None)
    if not isinstance(name, str) or not re.fullmatch(r"\w+", name) or name in (*known, *MODELS, "confidence"):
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
