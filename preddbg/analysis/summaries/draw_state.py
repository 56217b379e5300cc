"""The state that a draw runs with: in a few lines, and set against that of another draw."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from preddbg.pm4.chips import Generation
from preddbg.pm4.registers import RegisterField, register_named
from preddbg.trace.barren import SCISSORS, scissor_span
from preddbg.trace.registers import RegisterValue

_STAGES = ("LS", "HS", "ES", "GS", "VS", "PS")
_TARGET_COUNT = 8
_CULLED = {
    (0, 0): "no culling",
    (1, 0): "culls front faces",
    (0, 1): "culls back faces",
    (1, 1): "culls both faces",
}


class StateSummary(NamedTuple):
    """Each line has what the capture shows, and is empty if that is nothing."""

    shaders: str  # the last address set for each stage, though a stage may since have been turned off
    targets: str
    depth: str
    raster: str


@dataclass(frozen=True, slots=True)
class StateChange:
    """A register that differs between two steps. None is one that no packet has written by then."""

    first: RegisterValue | None
    second: RegisterValue | None


def state_changes(first: Iterable[RegisterValue], second: Iterable[RegisterValue]) -> dict[int, StateChange]:
    """By address. A value that is not known may differ, unless the same packets left it so."""
    ours, theirs = ({register.address: register for register in each} for each in (first, second))
    pairs = {
        address: StateChange(ours.get(address), theirs.get(address)) for address in sorted(ours | theirs)
    }
    return {address: pair for address, pair in pairs.items() if _differs(pair.first, pair.second)}


def _differs(first: RegisterValue | None, second: RegisterValue | None) -> bool:
    if first is None or second is None or first.value != second.value:
        return True
    return first.value is None and (first.writer, first.hidden_by) != (second.writer, second.hidden_by)


def summarise(registers: Iterable[RegisterValue], generation: Generation) -> StateSummary:
    state = _State(registers, generation)
    lines = _shaders(state), _targets(state), _depth(state), _raster(state)
    return StateSummary(*(" · ".join(filter(None, parts)) for parts in lines))


class _State:
    """Reads fields by name. Each answer is None or empty where the capture does not show it."""

    def __init__(self, registers: Iterable[RegisterValue], generation: Generation) -> None:
        self._values = {register.name: register.value for register in registers}
        self.generation = generation

    def number(self, name: str, field_name: str) -> int | None:
        value, field = self._values.get(name), self._field(name, field_name)
        return None if value is None or field is None else field.extract(value)

    def label(self, name: str, field_name: str) -> str:
        """An enum's name without its prefix, as in LESS for FRAG_LESS."""
        value, field = self._values.get(name), self._field(name, field_name)
        return "" if value is None or field is None else field.text(value).split("_", 1)[-1]

    def address(self, low_name: str, high_name: str) -> str:
        """These registers hold an address from bit 8 up. Without the high one, it has only its low bits."""
        low, high = self._values.get(low_name), self._values.get(high_name)
        if low is None:
            return ""
        if high is None and register_named(high_name, self.generation):
            return f"0x…{low << 8:010x}"
        return f"{((high or 0) & 0xFF) << 40 | low << 8:#x}"

    def _field(self, name: str, field_name: str) -> RegisterField | None:
        register = register_named(name, self.generation)
        return next((each for each in register.fields if each.name == field_name), None) if register else None


def _shaders(state: _State) -> list[str]:
    found = {
        stage: state.address(f"SPI_SHADER_PGM_LO_{stage}", f"SPI_SHADER_PGM_HI_{stage}") for stage in _STAGES
    }
    found["CS"] = state.address("COMPUTE_PGM_LO", "COMPUTE_PGM_HI")
    return [f"{stage} {address}" for stage, address in found.items() if address]


def _targets(state: _State) -> list[str]:
    masks = [state.number("CB_TARGET_MASK", f"TARGET{index}_ENABLE") for index in range(_TARGET_COUNT)]
    if all(mask == 0 for mask in masks):
        return ["no colour is written"]
    targets = []
    for index, mask in enumerate(masks):
        name = f"CB_COLOR{index}"
        if mask != 0 and state.number(f"{name}_INFO", "FORMAT") != 0:
            address = state.address(f"{name}_BASE", f"{name}_BASE_EXT")
            targets.append(address and f"{index}: {state.label(f'{name}_INFO', 'FORMAT')} at {address}")
    return targets


def _depth(state: _State) -> list[str]:
    control = "DB_DEPTH_CONTROL"
    tests = state.number(control, "Z_ENABLE")
    parts = ["no test" if tests == 0 else ""]
    if tests:
        parts = [
            f"test {state.label(control, 'ZFUNC')}",
            "writes" if state.number(control, "Z_WRITE_ENABLE") else "no writes",
        ]
    if state.number(control, "STENCIL_ENABLE"):
        parts.append(f"stencil {state.label(control, 'STENCILFUNC')}")
    if state.number("DB_Z_INFO", "FORMAT") == 0:
        return [*parts, "no buffer"]
    address = state.address("DB_Z_READ_BASE", "DB_Z_READ_BASE_HI")
    return [*parts, address and f"buffer at {address}"]


def _raster(state: _State) -> list[str]:
    front, back = (state.number("PA_SU_SC_MODE_CNTL", f"CULL_{face}") for face in ("FRONT", "BACK"))
    return [
        "discard is on" if state.number("PA_CL_CLIP_CNTL", "DX_RASTERIZATION_KILL") else "",
        "" if front is None or back is None else _CULLED[front, back],
        _scissor(state),
    ]


def _scissor(state: _State) -> str:
    """Where the scissors that are known overlap."""
    has_viewport_scissor = state.number("PA_SC_MODE_CNTL_0", "VPORT_SCISSOR_ENABLE")
    sides = []
    for axis in "XY":
        spans = [
            (state.number(f"{name}_TL", f"TL_{axis}"), state.number(f"{name}_BR", f"BR_{axis}"))
            for name in (SCISSORS if has_viewport_scissor else SCISSORS[:-1])
        ]
        known = [
            scissor_span(low, high, state.generation)
            for low, high in spans
            if low is not None and high is not None
        ]
        if not known:
            return ""
        sides.append(range(max(each.start for each in known), min(each.stop for each in known)))
    across, down = sides
    if not across or not down:
        return "the scissor is empty"
    return f"scissor {len(across)}×{len(down)} at {across.start}, {down.start}"
