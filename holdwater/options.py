"""An option is one field of a `Settings` class. Its check, keyword, flag, help and manifest entry follow from that."""

import difflib
import functools
import inspect
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from annotated_types import Ge, Interval

from holdwater.errors import SettingsError, flag

Value = TypeVar("Value")

REQUIRED: Any = MISSING

Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Share = Annotated[float, Interval(gt=0, le=1)]

_TYPES_IN_WORDS = {bool: "True or False", int: "a whole number", float: "a number", str: "text", os.PathLike: "a path"}
_BOUNDS_IN_WORDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


class Option(NamedTuple):
    name: str
    type: Any
    default: Any
    panel: str
    help: str
    metavar: str | None
    binds: bool
    check: Callable[[Any], None] | None

    @property
    def kinds(self) -> list[Any]:
        """The types that a value other than None may have, without their bounds and arguments."""
        return [_bare(each) for each in _members(self.type)]

    @property
    def repeats(self) -> bool:
        return Mapping in self.kinds or Sequence in self.kinds

    @property
    def meaning(self) -> str:
        choices = ", ".join(_choices(self.type))
        return self.help + (f" One of {choices}." if choices else "")

    def checked(self, value: Any) -> Any:
        """A repeatable option takes one value for a list of one."""
        if self.kinds == [Sequence] and value is not None:
            value = tuple(value) if isinstance(value, list | tuple) else (value,)
        if self.check:
            self.check(value)
            return value
        try:
            _adapter(self.type).validate_python(value, strict=True)
        except ValueError:
            shown = value[0] if self.kinds == [Sequence] and len(value) == 1 else value
            raise SettingsError(f"{flag(self.name)} must be {_in_words(self.type)}, not {shown!r}") from None
        return value


def option(
    default: Value,
    help: str,
    metavar: str | None = None,
    *,
    binds: bool = False,
    check: Callable[[Any], None] | None = None,
    secret: bool = False,
) -> Value:
    """An option that `binds` changes results, so a run folder holds to it. `check` replaces the check of its type."""
    about = {"help": help, "metavar": metavar, "binds": binds, "check": check}
    return field(default=default, metadata=about, repr=not secret)


@dataclass(frozen=True)
class Settings:
    """Options that belong together. Each is checked alone, and then `check` looks at them together."""

    panel: ClassVar[str]
    """Their heading in the help."""

    def __post_init__(self) -> None:
        for each in options_of(type(self)):
            if (value := getattr(self, each.name)) is not each.default:
                object.__setattr__(self, each.name, each.checked(value))
        self.check()

    def check(self) -> None:
        """Refuses options that contradict each other."""

    def binding(self) -> dict[str, Any]:
        """What the manifest records."""
        return {each.name: getattr(self, each.name) for each in options_of(type(self)) if each.binds}


@dataclass(frozen=True, kw_only=True)
class Seeded(Settings):
    panel = "Run"
    seed: Natural = option(0, "Seeds whatever is drawn at random.")


def _check_device(device: Any) -> None:
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise SettingsError(f"--device must be auto, cpu, cuda or cuda:N, not {device!r}")


@dataclass(frozen=True, kw_only=True)
class OnDevice(Settings):
    panel = "Hardware"
    device: str = option("auto", "auto, cpu, cuda or cuda:N.", "NAME", check=_check_device)
    trust_remote_code: bool = option(False, "Run a model repository's own code.")


@dataclass(frozen=True, kw_only=True)
class Offline(Settings):
    panel = "Run"
    models: str | os.PathLike[str] | None = option(
        None, "Take models from a folder that `fetch` filled, and use no network.", "DIR"
    )


def options_of(settings: type[Settings]) -> list[Option]:
    """A class's own options first, and then those that it inherits."""
    declared = {each.name: each for each in fields(settings) if each.metadata}
    found = []
    for base in settings.__mro__:
        for name in inspect.get_annotations(base):
            if each := declared.pop(name, None):
                found.append(Option(name, each.type, each.default, base.panel, **each.metadata))  # type: ignore[attr-defined]
    return found


def is_default(name: str, value: Any, among: type[Settings] = Settings) -> bool:
    """Whether any option of that name has this default."""
    own = any(each.name == name and each.default == value for each in options_of(among))
    return own or any(is_default(name, value, each) for each in among.__subclasses__())


def public(*, without: Collection[str] = ()) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Gives a function a keyword for each option of the `Settings` that it takes after its `*`, but for `without`.

    A field that is named like a positional parameter gets that argument. Settings that may be None are so unless
    their first option is given.
    """

    def decorate(function: Callable[..., Value]) -> Callable[..., Value]:
        declared = inspect.signature(function)
        plain = [each for each in declared.parameters.values() if each.kind != each.KEYWORD_ONLY]
        groups = {name: each.annotation for name, each in declared.parameters.items() if each not in plain}
        options: dict[str, Option] = {}
        for each in (each for hint in groups.values() for each in options_of(_members(hint)[0])):
            if each.name not in (*without, *(parameter.name for parameter in plain)):
                optional = each._replace(type=each.type | None, default=None) if each.default is MISSING else each
                options.setdefault(each.name, optional)
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=each.type)
            for name, each in options.items()
        ]
        signature = declared.replace(parameters=[*plain, *keywords])

        @functools.wraps(function)
        def call(*arguments: Any, **named: Any) -> Value:
            for name in named.keys() - signature.parameters.keys():
                similar = difflib.get_close_matches(name, signature.parameters, n=1)
                raise SettingsError(f"unknown option {name!r}" + "".join(f"; did you mean {x!r}?" for x in similar))
            given = signature.bind(*arguments, **named).arguments
            settings = {name: _gather(hint, given, groups.values()) for name, hint in groups.items()}
            return function(**{each.name: given[each.name] for each in plain if each.name in given}, **settings)

        lines = "".join(f"\n    {name}: {each.meaning}" for name, each in options.items())
        call.__doc__ = f"{inspect.getdoc(function)}\n\nKeyword Args:{lines}"
        vars(call).update(__signature__=signature, options=options)
        return call

    return decorate


def _gather(hint: Any, given: Mapping[str, Any], groups: Collection[Any]) -> Settings | None:
    settings = _members(hint)[0]
    first, *others = own = options_of(settings)
    if settings is hint or given.get(first.name) is not None:
        return settings(**{each.name: given[each.name] for each in own if each.name in given})
    shared = {each.name for other in groups if other != hint for each in options_of(_members(other)[0])}
    for each in others:
        if each.name not in shared and given.get(each.name, each.default) != each.default:
            raise SettingsError(f"{flag(each.name)} has no effect without {flag(first.name)}")
    return None


@functools.cache
def _adapter(hint: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter  # here, so that `import holdwater` stays quick

    return TypeAdapter(hint, config=ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True))


def _members(hint: Any) -> list[Any]:
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
    return [each for each in members if each is not NoneType]


def _bare(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Annotated else get_origin(hint) or hint


def _choices(hint: Any) -> Iterator[str]:
    for each in get_args(hint):
        yield from [each] if get_origin(hint) is Literal else _choices(each)


def _in_words(hint: Any) -> str:
    if len(members := _members(hint)) > 1:
        return "a path" if os.PathLike in map(_bare, members) else " or ".join(dict.fromkeys(map(_in_words, members)))
    kind, arguments = _bare(members[0]), get_args(members[0])
    if kind is Literal:
        return f"one of {', '.join(arguments)}"
    if kind is Sequence:
        return _in_words(arguments[0])
    if kind is Mapping:
        return f"a dict that gives each name {_in_words(arguments[1])}"
    limits = [
        f"{words} {getattr(each, bound)}"
        for each in arguments[1:]
        for bound, words in _BOUNDS_IN_WORDS.items()
        if getattr(each, bound, None) is not None
    ]
    return f"{_TYPES_IN_WORDS[kind]} {' and '.join(limits)}".strip().replace("number at", "number of at")
