import inspect
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import holdwater
from holdwater.options import Count, Settings, option, public
from holdwater.runs.manifest import setting_differences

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


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 0}, "--top-k must be a whole number of at least 1, not 0"),
        ({"top_k": True}, "--top-k must be a whole number of at least 1, not True"),
        ({"limit": "3"}, "--limit must be a whole number of at least 1, not '3'"),
        ({"screen": 1}, "--screen must be True or False, not 1"),
        ({"steps": "line"}, "--steps must be one of sentence, paragraph, not 'line'"),
        ({"calibration": 3}, "--calibration must be a path, not 3"),
        ({"column": ["gold"]}, "--column must be a dict that gives each name text, not ['gold']"),
        ({"entailmnet": "soft"}, "unknown option 'entailmnet'; did you mean 'entailment'?"),
    ],
)
def test_a_bad_option_is_named_with_what_it_takes(options, message):
    with pytest.raises(holdwater.SettingsError) as raised:
        holdwater.Scorer(**options)
    assert str(raised.value) == message


def test_a_path_may_be_any_path_like():
    class Place:
        def __fspath__(self):
            return "models"

    for path in ("models", Path("models"), Place()):
        assert holdwater.score([{"original": "It is 4."}], measure="answers", models=path).stats["complete"]


def test_one_declaration_gives_the_keyword_its_check_its_help_and_its_binding():
    @dataclass(frozen=True)
    class Depth(Settings):
        panel = "Depth"
        depth: Count = option(7, "How deep to dig.", binds=True)

    @public()
    def dig(place, *, settings: Depth):
        """Digs."""
        return settings.binding()

    assert (dig("here"), dig("here", depth=2)) == ({"depth": 7}, {"depth": 2})
    assert keywords(dig) == {"depth": 7} and "depth: How deep to dig." in dig.__doc__
    with pytest.raises(holdwater.SettingsError, match="--depth must be"):
        dig("here", depth=0)
    assert list(setting_differences({}, dig("here"))) == []  # a folder from before the option
    assert list(setting_differences({}, dig("here", depth=2))) == ["depth was None, now 2"]


def test_importing_loads_no_large_library():
    heavy = "{'pydantic', 'torch', 'transformers', 'numba', 'duckdb', 'scipy'}"
    script = f"import sys, holdwater.reporting.parts; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
