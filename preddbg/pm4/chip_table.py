"""The chips that can be named, as `--chip` takes them."""

import difflib
import re
from dataclasses import replace

from preddbg.errors import PreddbgError
from preddbg.plain_text import counted
from preddbg.pm4.chips import Chip, Generation

# Title, generation and DBs. Microsoft documents the Xbox counts; Sony's follow from their ROP counts.
_CONSOLES = {
    "xbox-one": ("Xbox One", Generation.GFX7, 4),
    "xbox-one-x": ("Xbox One X", Generation.GFX7, 8),
    "ps4": ("PS4", Generation.GFX7, 8),
    "ps4-pro": ("PS4 Pro", Generation.GFX7, 16),
    "ps5": ("PS5", Generation.GFX10_3, 16),
}

# The DBs of the full die, as Linux configures it. A cut-down card disables some but keeps their places.
_RADEONS = {
    Generation.GFX6: {"tahiti": 8, "pitcairn": 8, "verde": 4, "oland": 2, "hainan": 1},
    Generation.GFX7: {"bonaire": 4, "hawaii": 16, "kaveri": 2, "kabini": 1, "mullins": 1},
    Generation.GFX8: {
        "iceland": 2,
        "tonga": 8,
        "fiji": 16,
        "carrizo": 2,
        "stoney": 1,
        "polaris10": 8,
        "polaris11": 4,
        "polaris12": 4,
        "vegam": 16,
    },
    Generation.GFX9: {"vega10": 16, "vega12": 8, "vega20": 16, "raven": 2, "raven2": 1, "renoir": 2},
    Generation.GFX10: {"navi10": 16, "navi12": 16, "navi14": 8},
    Generation.GFX10_3: {
        "navi21": 16,
        "navi22": 8,
        "navi23": 8,
        "navi24": 4,
        "vangogh": 2,
        "rembrandt": 4,
        "raphael": 1,
    },
    Generation.GFX11: {
        "navi31": 24,
        "navi32": 12,
        "navi33": 8,
        "phoenix": 4,
        "phoenix2": 1,
        "strix1": 4,
        "strix_halo": 8,
        "krackan1": 2,
    },
    Generation.GFX12: {"navi44": 8, "navi48": 16},
}

# No source gives these counts, or two disagree.
_UNSURE_COUNTS = frozenset({"ps5", "vegam", "navi24", "krackan1", "navi44"})

_GUESSED_DBS = {Generation.GFX6: 8, Generation.GFX7: 4, Generation.GFX8: 8, Generation.GFX11: 24}

_OTHER_NAMES = {
    "durango": "xbox-one",
    "xboxones": "xbox-one",
    "scorpio": "xbox-one-x",
    "liverpool": "ps4",
    "capeverde": "verde",
    "topaz": "iceland",
    "picasso": "raven",
    "siennacichlid": "navi21",
    "navyflounder": "navi22",
    "dimgreycavefish": "navi23",
    "beigegoby": "navi24",
    "yellowcarp": "rembrandt",
    "gfx1100": "navi31",
    "gfx1101": "navi32",
    "gfx1102": "navi33",
    "raphaelmendocino": "raphael",
    "mendocino": "raphael",
    "gfx115": "gfx11",
    "gfx1150": "strix1",
    "gfx1151": "strix_halo",
    "gfx1152": "krackan1",
    "gfx1200": "navi44",
    "gfx1201": "navi48",
}


def _chip(name: str, generation: Generation, dbs: int, console: bool = False, guessed: bool = False) -> Chip:
    return Chip(
        name,
        generation,
        db_count=dbs,
        db_mask=(1 << dbs) - 1,
        dbs_guessed=guessed or name in _UNSURE_COUNTS,
        console=console,
        mask_guessed=not console and not guessed and dbs > 1,
    )


def _plain(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())


_CHIPS = (
    *(_chip(name, generation, dbs, console=True) for name, (_, generation, dbs) in _CONSOLES.items()),
    *(_chip(name, generation, dbs) for generation, chips in _RADEONS.items() for name, dbs in chips.items()),
    *(_chip(each.label, each, _GUESSED_DBS.get(each, 16), guessed=True) for each in Generation),
)
_BY_NAME = {_plain(chip.name): chip for chip in _CHIPS}
_BY_NAME |= {other: _BY_NAME[_plain(name)] for other, name in _OTHER_NAMES.items()}

CHIP_NAMES = tuple(chip.name for chip in _CHIPS)


def known_chip(name: str) -> Chip | None:
    """Look a chip up by name. Case, spaces, dots, dashes and underscores do not matter."""
    return _BY_NAME.get(_plain(name))


def find_chip(name: str) -> Chip:
    """Look a chip up as `known_chip` does, and refuse an unknown name with suggestions."""
    if chip := known_chip(name):
        return chip
    close = difflib.get_close_matches(name.lower(), CHIP_NAMES)
    advice = f"Did you mean {' or '.join(close)}?" if close else f"Known chips: {', '.join(CHIP_NAMES)}."
    raise PreddbgError(f"unknown chip {name!r}. {advice}")


def _is_bare_generation(chip: Chip) -> bool:
    return chip.name == chip.generation.label


def named_over(named: Chip, stated: Chip) -> Chip:
    """The chip that the user names, with what a capture states of the card and no name can tell."""
    is_same_card = (
        _is_bare_generation(named) or named.name == stated.name or named.db_count == stated.db_count
    )
    if named.console or not is_same_card:
        return named
    if not stated.dbs_guessed and not stated.mask_guessed:
        named = replace(
            named, db_count=stated.db_count, db_mask=stated.db_mask, dbs_guessed=False, mask_guessed=False
        )
    if named.generation is stated.generation:
        named = replace(
            named, pfp_feature=stated.pfp_feature, me_feature=stated.me_feature, has_bool32=stated.has_bool32
        )
    return named


def chip_title(chip: Chip) -> str:
    """Word a chip for people, as "Xbox One X · 8 DBs", and mark what is guessed."""
    known = known_chip(chip.name)
    if known is None or _is_bare_generation(known):
        name = chip.name or chip.generation.label
    else:
        name = _CONSOLES[known.name][0] if known.console else known.name.replace("_", " ").title()
    enabled = len(chip.enabled_dbs)
    dbs = counted(chip.db_count, "DB")
    if enabled != chip.db_count:
        dbs = f"{enabled} of {dbs}"
    if chip.is_newer:
        name = f"{chip.name or 'A chip'} (newer than {chip.generation.label})"
    return f"{name}{_mark(chip.generation_guessed)} · {dbs}{_mark(chip.dbs_guessed)}"


def _mark(guessed: bool) -> str:
    return " (guessed)" if guessed else ""
