"""The recorded cases in tests/data, and the material outside the repository that some tests read."""

import json
from functools import cache
from pathlib import Path
from zipfile import ZipFile

import pytest

from preddbg.formats.native import read_native

DATA = Path(__file__).parent / "data"
CASE_NAMES = tuple(sorted(path.stem for path in (DATA / "cases").glob("*.pdcap")))
DISPUTED_NAMES = tuple(sorted(path.stem for path in (DATA / "disputed").glob("*.pdcap")))
MESA_DUMP_NAMES = (
    "bonaire-gl-occlusion",
    "bonaire-gl-overflow",
    "bonaire-vk-values",
    "navi21-gl-cascade",
    "navi21-vk-secondary",
    "navi48-gl-dispatches",
    "navi48-gl-occlusion",
    "tahiti-gl-conservative",
)

# Dumps and pages that belong to others, and so cannot be kept in the repository.
SHARED = Path(__file__).parents[2] / "shared"
WILD = SHARED / "wild"
D3D11X_PAGES = SHARED / "reference" / "d3d11x"
needs_wild = pytest.mark.skipif(not WILD.is_dir(), reason="the third-party dumps (wild/) are not present")
needs_d3d11x_pages = pytest.mark.skipif(
    not D3D11X_PAGES.is_dir(), reason="Microsoft's pages (reference/d3d11x/) are not present"
)


def case_path(name):
    """Return the .pdcap of a recorded or a disputed case."""
    return DATA / ("disputed" if name in DISPUTED_NAMES else "cases") / f"{name}.pdcap"


@cache
def load_case(name):
    return read_native(case_path(name))


def expected_work(name):
    """Return the rows of expected.json as they stand: `packet` is a hex string."""
    return json.loads(_member(name, "expected.json"))["work"]


def mesa_dump(name):
    """Return Mesa's own text for a case in MESA_DUMP_NAMES, with its colour codes."""
    return _member(name, "mesa-dump.txt").decode()


def _member(name, member):
    with ZipFile(case_path(name)) as archive:
        return archive.read(member)
