"""What the model needs to know of a GPU."""

from dataclasses import dataclass
from enum import IntEnum


class Generation(IntEnum):
    """A generation of the graphics block. gfx11.5 differs from gfx11 in nothing that the model uses."""

    GFX6 = 60
    GFX7 = 70
    GFX8 = 80
    GFX9 = 90
    GFX10 = 100
    GFX10_3 = 103
    GFX11 = 110
    GFX12 = 120

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", ".")

    @property
    def count_control_register(self) -> int:
        """The byte address of DB_COUNT_CONTROL. On gfx12 the old one is DB_DEPTH_VIEW (Mesa's gfx12.json)."""
        return 0x28060 if self >= Generation.GFX12 else 0x28004

    @property
    def cp_bypasses_l2(self) -> bool:
        """Whether the command processor's own reads miss what is still in L2 (Mesa's ac_gpu_info.c)."""
        return self < Generation.GFX9 or self >= Generation.GFX12


@dataclass(frozen=True, slots=True)
class Chip:
    """A GPU, with what is only guessed about it marked so."""

    name: str
    generation: Generation
    db_count: int  # disabled depth blocks included: they keep their place in a slot
    db_mask: int
    generation_guessed: bool = False
    dbs_guessed: bool = False
    console: bool = False  # private firmware: either SET_PREDICATION layout and BOOL32 may exist
    pfp_feature: int | None = None
    me_feature: int | None = None
    has_bool32: bool | None = None  # as the device information states it
    mask_guessed: bool = False  # the count is known, but a cut-down card disables some of those DBs
    is_newer: bool = False  # than `generation`, the last that has tables. They only lend it names
    ruled_out: frozenset[Generation] = frozenset()  # where the generation is a guess: by the packets

    def may_be(self, generation: Generation) -> bool:
        """Whether the chip can be of this generation. SET_PREDICATION tells a guess its side of gfx9."""
        if not self.generation_guessed or generation is self.generation:
            return generation is self.generation
        same_side = (generation >= Generation.GFX9) == (self.generation >= Generation.GFX9)
        return same_side and generation not in self.ruled_out

    @property
    def is_xbox(self) -> bool:
        return self.console and self.name.startswith("xbox")

    @property
    def is_radeon(self) -> bool:
        """Whether what the open drivers say of this generation's firmware is sure to hold."""
        return not (self.console or self.generation_guessed or self.is_newer)

    @property
    def enabled_dbs(self) -> tuple[int, ...]:
        return tuple(db for db in range(self.db_count) if self.db_mask >> db & 1)

    @property
    def predication_dwords(self) -> int | None:
        """The only length that SET_PREDICATION can have here, or None if either may be right."""
        if self.generation_guessed or self.console:
            return None
        return 4 if self.generation >= Generation.GFX9 else 3

    @property
    def lacks_bool32(self) -> bool:
        """Whether the firmware is known to have no 32-bit predicate."""
        if self.has_bool32 is not None:
            return not self.has_bool32
        if self.generation_guessed or self.console or self.generation >= Generation.GFX11:
            return False
        if self.generation < Generation.GFX9:
            return True
        needed = 52 if self.generation is Generation.GFX9 else 32
        return self.me_feature is not None and self.me_feature < needed

    @property
    def breaks_primcount_chains(self) -> bool | None:
        """Whether continued PRIMCOUNT with action 0 goes wrong. None if the firmware is not known."""
        fixed_in = {Generation.GFX8: 49, Generation.GFX9: 38}.get(self.generation)
        if fixed_in is None:
            return False
        return None if self.pfp_feature is None else self.pfp_feature < fixed_in
