"""The captures and scripts that come with preddbg."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from preddbg.formats.atomic import real_path
from preddbg.formats.native import read_native

_SPELLINGS = {
    "db": "DB",
    "dbs": "DBs",
    "ib1": "IB1",
    "ib2": "IB2",
    "gpu": "GPU",
    "vulkan": "Vulkan",
    "xbox": "Xbox",
}
_FIRST = "occlusion-query.pdcap"  # the simplest, for a new user


@dataclass(frozen=True, slots=True)
class Sample:
    path: Path
    title: str
    about: str  # what to look at


@cache
def samples() -> tuple[Sample, ...]:
    """List the recorded captures, then the scripts. A title is made from the file's name."""
    folder = _folder()
    captures = sorted(folder.glob("*.pdcap"), key=lambda path: (path.name != _FIRST, path.name))
    return (
        *(Sample(path, _title(path), read_native(path).about) for path in captures),
        *(Sample(path, _title(path), _first_comment(path)) for path in sorted(folder.glob("*.cpp"))),
    )


def is_sample(path: Path) -> bool:
    return real_path(path).parent == _folder().resolve()


def _folder() -> Path:
    return Path(str(files("preddbg.sample_captures")))


def _title(path: Path) -> str:
    words = path.stem.replace("_", "-").split("-")
    title = " ".join(_SPELLINGS.get(word, word) for word in words)
    title = title.replace("stream out", "stream-out").replace("no wait", "no-wait").replace("one x", "One X")
    return title[:1].upper() + title[1:]


def _first_comment(path: Path) -> str:
    lines = path.read_text(encoding="utf-8").splitlines()
    return next((line.removeprefix("//").strip() for line in lines if line.startswith("//")), "")
