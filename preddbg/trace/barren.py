"""Draws that can pass no sample: those with nothing to draw, and those whose state kills every pixel.

The first kind is proved, and so decides a query. The second only gives a lean: points and lines are not
culled, a shader can pick another viewport, and a register can be written in ways that are not followed here.

This works while the run is still going on, and reads only as far as it is asked to. A capture whose counts
are all stated never asks.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property
from itertools import count

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from preddbg.capture.model import Capture, Queue
from preddbg.pm4.chips import Chip, Generation
from preddbg.pm4.fields import Tail
from preddbg.pm4.forms import Form, form_of
from preddbg.pm4.header import opcode_of, size_dwords
from preddbg.pm4.opcodes import Op, opcode_name
from preddbg.pm4.registers import Register, register_named
from preddbg.trace.decisions import Decision
from preddbg.trace.steps import UNKNOWN_DWORD, Filler, Steps

_DIRECT_DRAWS = (Op.DRAW_INDEX_AUTO, Op.DRAW_INDEX_2, Op.DRAW_INDEX_OFFSET_2)
# Packets that are sure to leave the instance count alone. An indirect draw does not.
_KEEP_INSTANCES = {
    *_DIRECT_DRAWS,
    *(Op.NOP, Op.INDEX_BASE, Op.INDEX_TYPE, Op.INDEX_BUFFER_SIZE, Op.EVENT_WRITE, Op.EVENT_WRITE_ZPASS),
    *(Op.SET_CONTEXT_REG, Op.SET_SH_REG, Op.SET_PREDICATION, Op.PFP_SYNC_ME),
}
_FEW_STEPS = 64  # for which numpy takes longer than a loop
_MOST_LOOKED_BACK = 256  # steps from a draw to its NUM_INSTANCES
# The last applies only under VPORT_SCISSOR_ENABLE.
SCISSORS = tuple(
    f"PA_SC_{name}" for name in ("SCREEN_SCISSOR", "WINDOW_SCISSOR", "GENERIC_SCISSOR", "VPORT_SCISSOR_0")
)
_CONTROLS = ("PA_CL_CLIP_CNTL", "PA_SU_SC_MODE_CNTL", "DB_DEPTH_CONTROL", "PA_SC_MODE_CNTL_0")


class Lack(Enum):
    """Why a draw passes nothing. The value says so, of the draw."""

    NO_VERTICES = "it has no vertices"
    NO_INSTANCES = "it has no instances"
    DISCARD = "rasteriser discard is on"
    EMPTY_SCISSOR = "its scissor is empty"
    BOTH_FACES_CULLED = "both faces are culled"
    DEPTH_NEVER = "its depth test is NEVER"


_KILLING_FIELDS = (
    (Lack.DISCARD, "PA_CL_CLIP_CNTL", {"DX_RASTERIZATION_KILL": 1}),
    (Lack.BOTH_FACES_CULLED, "PA_SU_SC_MODE_CNTL", {"CULL_FRONT": 1, "CULL_BACK": 1}),
    (Lack.DEPTH_NEVER, "DB_DEPTH_CONTROL", {"Z_ENABLE": 1, "ZFUNC": 0}),
)


class Barren(Struct, frozen=True, gc=False):
    """A draw's lack, with the packet that set it and the register that holds it."""

    lack: Lack
    step: int
    register: str = ""

    @property
    def is_proved(self) -> bool:
        return self.lack in (Lack.NO_VERTICES, Lack.NO_INSTANCES)


def drops_zero_instances(chip: Chip) -> bool:
    """Whether the chip is sure to draw nothing after a NUM_INSTANCES of 0.

    Before gfx8 it draws one instance, and from then on PAL leaves such draws to the hardware to discard
    (gfx6UniversalCmdBuffer.cpp). radeonsi found them troublesome on Renoir (si_state_draw.cpp).
    """
    may_be_renoir = chip.generation is Generation.GFX9 and not chip.name.startswith(("vega", "raven"))
    return chip.is_radeon and chip.generation >= Generation.GFX8 and not may_be_renoir


def scissor_span(top_left: int, bottom_right: int, generation: Generation) -> range:
    """The pixels that a scissor lets through along one axis, given its two fields for that axis."""
    # A screen scissor's corner is signed. The far one is included from gfx12 on (Mesa's si_state_viewport.c).
    start = top_left if top_left < 0x8000 else 0
    return range(start, bottom_right + (generation >= Generation.GFX12))


class BarrenDraws:
    """Finds why the draw at a step can pass nothing, by following the graphics queue up to it."""

    def __init__(self, capture: Capture, chip: Chip, *, steps: Steps, decisions: list[Decision]) -> None:
        self._capture = capture
        self._chip = chip
        self._steps = steps
        self._decisions = decisions
        self._followed_to = 0
        self._zero_instance_steps: list[int] = []  # of each NUM_INSTANCES that asks for none
        self._raster = _RasterState(chip.generation)
        self._change_steps = [-1]
        self._killers: list[Barren | None] = [None]  # from each of those steps on

    def at(self, step: int) -> Barren | None:
        self._follow_to(step)
        found = self._nothing_to_draw(step)
        # A dispatch that generates an IB may have filled in counts that were captured as 0.
        if found and not any(visit.may_be_generated for visit in self._steps.stack(step)):
            return found
        return self._killers[bisect_right(self._change_steps, step) - 1]

    def _nothing_to_draw(self, step: int) -> Barren | None:
        header = self._steps.headers[step]
        if (opcode := opcode_of(header)) not in _DIRECT_DRAWS:
            return None
        packet, form = self._packet(step), self._forms[opcode]
        if not len(packet) == size_dwords(header) == form.layout.size_dwords:
            return None
        # DrawAuto says 0 too, and takes its count from a stream-out buffer.
        has_own_count = form.use_opaque.is_known(packet) and not form.use_opaque.read(packet)
        vertices = form.vertex_count if opcode == Op.DRAW_INDEX_AUTO else form.index_count
        if has_own_count and vertices.is_known(packet) and not vertices.read(packet):
            return Barren(Lack.NO_VERTICES, step)
        return self._no_instances(step) if self._zero_instance_steps else None

    def _no_instances(self, step: int) -> Barren | None:
        steps, position = self._steps, bisect_right(self._zero_instance_steps, step)
        setter = self._zero_instance_steps[position - 1]
        if not position or step - setter > _MOST_LOOKED_BACK or not drops_zero_instances(self._chip):
            return None
        if steps.visit(setter) is not steps.visit(step):
            return None
        if any(opcode_of(header) not in _KEEP_INSTANCES for header in steps.headers[setter + 1 : step]):
            return None
        decision = self._decisions[steps.decision_indices[setter]]
        shares_its_fate = steps.decision_indices[setter] == steps.decision_indices[step]
        is_sure = shares_its_fate or (decision.runs_for_certain and not decision.assumes)
        return Barren(Lack.NO_INSTANCES, setter) if is_sure else None

    def _packet(self, step: int) -> Sequence[int]:
        start = self._steps.offsets_dwords[step]
        return self._steps.segment(step).dwords[start : start + size_dwords(self._steps.headers[step])]

    def _follow_to(self, end_step: int) -> None:
        first = self._followed_to
        if end_step <= first:
            return
        self._followed_to = end_step
        if end_step - first < _FEW_STEPS:
            for step in range(first, end_step):
                self._follow_step(step)
            return
        # The slice is a copy, which leaves the run free to grow its own array.
        headers = np.frombuffer(self._steps.headers[first:end_step], np.uint32)
        is_followed = (headers >> 30 == 3) & self._is_followed[headers >> 8 & 0xFF]
        is_unseen = (headers == Filler.GAP) | (headers == Filler.MISSING_IB)
        for step in (first + np.flatnonzero(is_followed | is_unseen)).tolist():
            self._follow_step(step)

    def _follow_step(self, step: int) -> None:
        header = self._steps.headers[step]
        if header >> 30 == 3:
            if (opcode := header >> 8 & 0xFF) in self._forms and opcode not in _DIRECT_DRAWS:
                self._follow(step, opcode)
        elif header in (Filler.GAP, Filler.MISSING_IB):
            self._set(step, dict.fromkeys(self._raster.registers, UNKNOWN_DWORD))

    @cached_property
    def _is_followed(self) -> NDArray[np.bool_]:
        """By opcode."""
        return np.array([opcode in self._forms and opcode not in _DIRECT_DRAWS for opcode in range(256)])

    def _follow(self, step: int, opcode: int) -> None:
        packet = self._packet(step)
        if opcode == Op.NUM_INSTANCES:
            if len(packet) == 2 and self._forms[opcode].count.read(packet) == 0:
                self._zero_instance_steps.append(step)
        elif values := self._raster.written_by(opcode, self._forms[opcode], packet):
            self._set(step, values)

    def _set(self, step: int, values: dict[int, int]) -> None:
        decision = self._decisions[self._steps.decision_indices[step]]
        if (
            not decision.may_run
            or self._capture.submits[self._steps.visit(step).submit].queue is not Queue.GFX
        ):
            return
        self._raster.set(step, values if decision.runs_for_certain else dict.fromkeys(values, UNKNOWN_DWORD))
        if (killer := next(self._raster.killers(), None)) != self._killers[-1]:
            self._change_steps.append(step)
            self._killers.append(killer)

    @cached_property
    def _forms(self) -> dict[int | None, Form]:
        """By opcode: the direct draws, and the packets that are followed."""
        generation = self._chip.generation
        others = (*_DIRECT_DRAWS, Op.NUM_INSTANCES, Op.CLEAR_STATE)
        names = {opcode: opcode_name(opcode, generation) or "" for opcode in range(256)}
        return {
            opcode: form_of(name, generation)
            for opcode, name in names.items()
            if "CONTEXT_REG" in name or opcode in others
        }


class _RasterState:
    """The few context registers that can kill every pixel, each with the step that set it."""

    def __init__(self, generation: Generation) -> None:
        self._generation = generation
        self._fields: dict[str, dict[str, int]] = {}  # of the registers whose values are known
        self._setters: dict[str, int] = {}

    @cached_property
    def registers(self) -> dict[int, Register]:
        corners = (f"{scissor}_{corner}" for scissor in SCISSORS for corner in ("TL", "BR"))
        found = (register_named(name, self._generation) for name in (*corners, *_CONTROLS))
        return {register.address: register for register in found if register}

    def written_by(self, opcode: int, form: Form, packet: Sequence[int]) -> dict[int, int]:
        """What a packet puts in these registers, by address. UNKNOWN_DWORD where it does not show that."""
        registers, tail = self.registers, form.layout.tail
        if tail in (Tail.PAIRS, Tail.PACKED_PAIRS):
            return {address: value for address, value in form.register_pairs(packet) if address in registers}
        if not form.has("register") or not form.register.is_known(packet):
            return dict.fromkeys(registers, UNKNOWN_DWORD)
        first = form.register.read(packet)
        if tail is Tail.REGISTERS:
            values = zip(count(first, 4), form.tail(packet))
            return {address: value for address, value in values if address in registers}
        if opcode == Op.CONTEXT_REG_RMW:
            return {first: UNKNOWN_DWORD} if first in registers else {}
        loaded = [range(start, start + 4 * size) for start, size in form.register_ranges(packet)]
        return {address: UNKNOWN_DWORD for address in registers if any(address in each for each in loaded)}

    def set(self, step: int, values: dict[int, int]) -> None:
        for address, value in values.items():
            register = self.registers[address]
            fields = () if value == UNKNOWN_DWORD else register.fields
            self._fields[register.name] = {field.name: field.extract(value) for field in fields}
            self._setters[register.name] = step

    def killers(self) -> Iterator[Barren]:
        for lack, name, fields in _KILLING_FIELDS:
            if self._holds(name, fields):
                yield Barren(lack, self._setters[name], name)
        has_viewport_scissor = self._holds("PA_SC_MODE_CNTL_0", {"VPORT_SCISSOR_ENABLE": 1})
        for scissor in SCISSORS if has_viewport_scissor else SCISSORS[:-1]:
            if self._is_empty(scissor):
                step = max(self._setters[f"{scissor}_TL"], self._setters[f"{scissor}_BR"])
                yield Barren(Lack.EMPTY_SCISSOR, step, scissor)

    def _holds(self, name: str, fields: dict[str, int]) -> bool:
        return fields.items() <= self._fields.get(name, {}).items()

    def _is_empty(self, scissor: str) -> bool:
        low, high = self._fields.get(f"{scissor}_TL"), self._fields.get(f"{scissor}_BR")
        if not low or not high:
            return False
        return not all(scissor_span(low[f"TL_{axis}"], high[f"BR_{axis}"], self._generation) for axis in "XY")
