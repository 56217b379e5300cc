"""Name the chip that the kernel describes."""

from preddbg.formats.limits import MAX_DBS
from preddbg.pm4.chip_table import known_chip
from preddbg.pm4.chips import Chip, Generation
from preddbg.record.journal import Hardware

# By AMDGPU_FAMILY_*, each chip with its first external revision (AMD's amdgpu_asic_addr.h).
_NAMES = {
    110: {0x05: "tahiti", 0x15: "pitcairn", 0x29: "verde", 0x3C: "oland", 0x46: "hainan"},
    120: {0x14: "bonaire", 0x28: "hawaii"},
    125: {0x01: "kaveri", 0x81: "kabini", 0xA1: "mullins"},
    130: {
        0x01: "iceland",
        0x14: "tonga",
        0x3C: "fiji",
        0x50: "polaris10",
        0x5A: "polaris11",
        0x64: "polaris12",
        0x6E: "vegam",
    },
    135: {0x01: "carrizo", 0x61: "stoney"},
    141: {0x01: "vega10", 0x14: "vega12", 0x28: "vega20", 0x32: ""},
    142: {0x01: "raven", 0x81: "raven2", 0x91: "renoir"},
    143: {
        0x01: "navi10",
        0x0A: "navi12",
        0x14: "navi14",
        0x28: "navi21",
        0x32: "navi22",
        0x3C: "navi23",
        0x46: "navi24",
        0x50: "",
    },
    144: {0x01: "vangogh"},
    145: {0x01: "navi31", 0x10: "navi33", 0x20: "navi32"},
    146: {0x01: "rembrandt"},
    148: {0x01: "phoenix", 0x80: "phoenix2", 0xC0: ""},
    149: {0x01: "raphael"},
    150: {0x01: "strix1", 0x40: "", 0xC0: "strix_halo"},
    151: {0x01: "raphael_mendocino"},
    152: {0x50: "navi48"},
}


def chip_of(hardware: Hardware) -> Chip:
    """The name is only for people, and for kernels that give no minor version. The rest is as stated."""
    names = _NAMES.get(hardware.family, {})
    first_revision = max((first for first in names if first <= hardware.revision), default=0)
    name = names.get(first_revision, "")
    named = known_chip(name)
    stated = 10 * hardware.major + hardware.minor
    generation = max((each for each in Generation if each <= stated), default=min(Generation))
    db_count = min(max(hardware.db_count, 1), MAX_DBS)
    every_db = (1 << db_count) - 1
    db_mask = hardware.db_mask & every_db
    return Chip(
        name=name or generation.label,
        generation=named.generation if named else generation,
        db_count=db_count,
        db_mask=db_mask or every_db,
        dbs_guessed=not db_mask or db_count != hardware.db_count,
        pfp_feature=hardware.pfp_feature or None,
        me_feature=hardware.me_feature or None,
        is_newer=10 * hardware.major > max(Generation),
    )
