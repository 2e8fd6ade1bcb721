"""The errors that a user can act on. Each message is one line that names the cause."""

from collections.abc import Collection


class HoldwaterError(Exception):
    """The base of every error that holdwater raises on purpose."""


class SettingsError(HoldwaterError, ValueError):
    """An option is out of range, or contradicts another."""


class InputError(HoldwaterError):
    """An input can't be read as a whole. A single bad row is a reject instead."""


class ModelError(HoldwaterError):
    """A model can't be found, loaded or trusted."""


class RunFolderError(HoldwaterError):
    """A run folder can't be opened, continued or written."""


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def require_choice(keyword: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise SettingsError(f"{flag(keyword)} must be one of {', '.join(choices)}, not {value!r}")


def first_line(error: BaseException) -> str:
    """A library's message, cut to what fits in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
