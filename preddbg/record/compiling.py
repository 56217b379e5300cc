"""Compile the hook on first use, into the user's cache."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from preddbg.errors import PreddbgError
from preddbg.record.tables import tables_header

_FLAGS = ("-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread")
_INSTALL = (
    "Install one: `sudo apt install gcc libc6-dev` on Debian or Ubuntu, `sudo dnf install gcc` on Fedora, "
    "or `sudo pacman -S gcc` on Arch"
)


def hook_library(extra_flags: Sequence[str] = ()) -> Path:
    """Return the compiled hook. Its name is a hash of all that goes into it, so it is never out of date."""
    sources = {
        each.name: each.read_text("utf-8")
        for each in (files("preddbg.record") / "hook").iterdir()
        if each.name.endswith((".c", ".h"))
    }
    sources["tables.h"] = tables_header()
    chosen = shlex.split(os.environ.get("CC", ""))
    recipe = repr((sorted(sources.items()), chosen, _FLAGS, extra_flags, platform.machine()))
    library = _cache_folder() / f"hook-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.so"
    try:
        if not library.exists():
            _compile([*_compiler(chosen), *_FLAGS, *extra_flags], sources, library)
    except OSError as error:
        cause = f"the hook cannot be built here: {error.strerror}. Set XDG_CACHE_HOME to another folder"
        raise PreddbgError(cause, file=str(library.parent)) from error
    return library


def _cache_folder() -> Path:
    stated = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (stated if stated.is_absolute() else Path.home() / ".cache") / "preddbg"


def _compiler(chosen: list[str]) -> list[str]:
    for program, *flags in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if found := shutil.which(program):
            return [str(Path(found).absolute()), *flags]
    if chosen:
        raise PreddbgError(f"the C compiler that CC names, {chosen[0]}, was not found")
    raise PreddbgError(f"recording needs a C compiler, once, to build its hook. {_INSTALL}")


def _compile(command: list[str], sources: dict[str, str], library: Path) -> None:
    library.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=library.parent) as scratch:
        folder = Path(scratch)
        for name, text in sources.items():
            (folder / name).write_text(text, "utf-8")
        units = sorted(name for name in sources if name.endswith(".c"))
        done = subprocess.run(
            [*command, *units, "-o", library.name, "-ldl"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            cause = "the hook did not compile. It needs a C compiler and the C library's headers"
            raise PreddbgError(f"{cause}. {_INSTALL}. The compiler said:\n{done.stderr.strip()[:2000]}")
        (folder / library.name).replace(library)  # at once, since another recording may be starting
