"""Where compiled kernels and other caches go when the home folder is read-only, as it often is in a container."""

import functools
import os
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

# Each library's setting, and the folder that it uses without one.
_LIBRARY_CACHES = {
    "NUMBA_CACHE_DIR": "~/.cache/numba",
    "TRITON_CACHE_DIR": "~/.triton/cache",
    "MPLCONFIGDIR": "~/.config/matplotlib",
    "HF_MODULES_CACHE": "~/.cache/huggingface/modules",
    "HF_XET_CACHE": "~/.cache/huggingface/xet",
    "VLLM_CACHE_ROOT": "~/.cache/vllm",
    "FLASHINFER_WORKSPACE_BASE": "~/.cache/flashinfer",
}
_MOVED_BY = {
    "~/.cache/huggingface": "HF_HOME",
    "~/.cache": "XDG_CACHE_HOME",
    "~/.config": "XDG_CONFIG_HOME",
    "~/.triton": "TRITON_HOME",
}


def in_home(path: str) -> Path:
    """Where a usual folder is for this user. With no home, it is a path that can't be made."""
    for usual, variable in _MOVED_BY.items():
        path = path.replace(usual, os.environ.get(variable) or usual)
    expanded = os.path.expanduser(path)  # noqa: PTH111  # pathlib raises for a user who has no home
    return Path(expanded.replace("~", os.devnull, 1) if expanded.startswith("~") else expanded)


def can_write(folder: Path) -> bool:
    """Whether it can be written, or made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    return os.access(nearest, os.W_OK | os.X_OK)


def writable(folder: Path) -> Path:
    """The folder itself, or else its stand-in among the temporary files."""
    return folder if can_write(folder) else _spare_folder() / folder.name


def redirect_library_caches() -> None:
    """Leaves alone those that the user has placed, and those that can be written where they are."""
    for variable, usual in _LIBRARY_CACHES.items():
        if variable not in os.environ and not can_write(in_home(usual)):
            with suppress(OSError):  # reading a finished run needs no cache
                os.environ[variable] = str(_spare_folder() / variable.lower())
    if sys.modules.get("numba"):  # it has already read its settings
        sys.modules["numba"].config.reload_config()


@functools.cache
def _spare_folder() -> Path:
    """The same for each of a user's processes. Caches hold code, so a folder that others can write is not used."""
    folder = Path(tempfile.gettempdir(), f"holdwater-cache-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    found = folder.lstat()
    if found.st_uid == os.getuid() and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o022:
        return folder
    return Path(tempfile.mkdtemp(prefix="holdwater-cache-"))
