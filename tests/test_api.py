import inspect
from dataclasses import MISSING, fields

import pytest

import holdwater
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.generation import EngineSettings
from holdwater.runs.settings import RunSettings
from holdwater.scoring.probing.settings import ProbeSettings
from holdwater.scoring.settings import ScoringSettings

FUNCTIONS = [each for name in holdwater.__all__ if inspect.isfunction(each := getattr(holdwater, name))]


def keywords(function):
    found = inspect.signature(function).parameters
    return {name: each.default for name, each in found.items() if each.kind == each.KEYWORD_ONLY}


@pytest.mark.parametrize("function", [*FUNCTIONS, holdwater.Scorer.__init__], ids=lambda each: each.__name__)
def test_every_keyword_is_typed_and_documented(function):
    for name, parameter in inspect.signature(function).parameters.items():
        assert parameter.kind != parameter.VAR_KEYWORD
        assert name == "self" or parameter.annotation is not parameter.empty
    assert all(f"{name}: " in function.__doc__ for name in keywords(function))


def test_a_scorer_has_the_keywords_of_score():
    assert keywords(holdwater.Scorer) == keywords(holdwater.score)


@pytest.mark.parametrize("settings", [EngineSettings, NliSettings, ProbeSettings, RunSettings, ScoringSettings])
def test_run_has_every_setting_with_its_default(settings):
    defaults = {field.name: field.default for field in fields(settings) if field.default is not MISSING}
    assert keywords(holdwater.run).items() >= defaults.items()
