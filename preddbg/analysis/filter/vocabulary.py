"""The names that a filter can use in one trace: packets, events, registers and the user's own."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from preddbg.analysis.filter.words import FLAGS, QUANTITIES, Quantity, mask_of
from preddbg.analysis.naming.markers import Markers
from preddbg.analysis.naming.turns import NO_NUMBER, ScriptColumns, call_indices
from preddbg.analysis.run import Analysis, kept
from preddbg.capture.source import Call, Symbol
from preddbg.pm4.opcodes import Op
from preddbg.pm4.registers import all_registers, event_name, register_named
from preddbg.trace.columns import Column, Mask
from preddbg.trace.trace import Trace

VARIABLE = "var."  # before the name of a script's variable
_EVENT_PACKETS = (Op.EVENT_WRITE, Op.EVENT_WRITE_EOP, Op.EVENT_WRITE_EOS, Op.RELEASE_MEM)


@kept(1)
def vocabulary_of(analysis: Analysis) -> "Vocabulary":
    return Vocabulary(analysis.trace, analysis.markers, analysis.script)


class Vocabulary:
    """Case does not matter, except between two of the user's buffers or variables."""

    def __init__(self, trace: Trace, markers: Markers, script: ScriptColumns) -> None:
        self._script = script
        self._markers = markers
        self._trace = trace
        self._generation = trace.chip.generation
        self._opcodes = trace.columns.opcodes

    def flag(self, name: str) -> Mask | None:
        """The steps that a name stands for when it stands alone."""
        trace, lower, upper = self._trace, name.lower(), name.upper()
        symbol = self.symbol(name)
        if lower in FLAGS and not (symbol and symbol.name == name != lower):
            return FLAGS[lower](trace)
        if symbol:
            return self._using(symbol)
        if (opcode := self._opcodes.get(upper.removeprefix("PKT3_").removeprefix("IT_"))) is not None:
            return mask_of(trace, trace.columns.packets(opcode))
        if any(call.name.lower() == lower for call in trace.capture.calls):
            return self._in_calls(lambda call: call.name.lower() == lower)
        if upper in self._events:
            steps = trace.columns.packets(*_EVENT_PACKETS)
            return mask_of(trace, steps[trace.columns.field(steps, "event") == self._events[upper]])
        if (address := self.register(name)) is not None:
            return mask_of(trace, trace.registers.write_steps(address, skipped_too=True))
        if lower not in QUANTITIES and (marked := self._marked(lower)).any():
            return marked
        return None

    def containing(self, text: str) -> Mask:
        """The steps under a marker, in a call or with a packet name that holds this text."""
        lower = text.lower()
        opcodes = [opcode for name, opcode in self._opcodes.items() if lower in name.lower()]
        in_calls = self._in_calls(lambda call: lower in call.text.lower())
        return self._marked(lower) | in_calls | mask_of(self._trace, self._trace.columns.packets(*opcodes))

    def quantity(self, name: str) -> Quantity | None:
        """A fixed quantity, a script's variable, or a register or one of its fields after each step."""
        if name.lower().startswith(VARIABLE):
            return self._variable(name[len(VARIABLE) :].replace("->", "."))
        if name.lower() in QUANTITIES:
            return QUANTITIES[name.lower()]
        register_name, dot, field_name = name.upper().partition(".")
        register = register_named(register_name, self._generation)
        field = (
            next((each for each in register.fields if each.name == field_name), None) if register else None
        )
        if register is None or (dot and field is None):
            return None

        def column(trace: Trace) -> Column:
            return trace.registers.values(register.address, field)

        labels = field.labels if field else {}
        return Quantity(
            column,
            names=tuple(labels.get(n, "").lower() for n in range(min(max(labels, default=-1) + 1, 256))),
        )

    def register(self, name: str) -> int | None:
        register = register_named(name, self._generation)
        return register.address if register else None

    def symbol(self, name: str) -> Symbol | None:
        alike = [symbol for symbol in self._trace.capture.symbols if symbol.name.lower() == name.lower()]
        return min(alike, key=lambda symbol: symbol.name != name, default=None)

    def touching(self, address: int, size_bytes: int) -> Mask:
        """The packets that lie in a range, read it or write it."""
        trace = self._trace
        mask = (trace.steps.address_column >= address) & (trace.steps.address_column < address + size_bytes)
        mask[trace.accesses.reads(address, size_bytes)] = True
        mask[trace.accesses.writes(address, size_bytes)] = True
        mask[trace.accesses.skipped_writes(address, size_bytes)] = True
        return mask

    @cached_property
    def buffer_names(self) -> list[str]:
        return [symbol.name for symbol in self._trace.capture.symbols if " " not in symbol.name]

    @cached_property
    def register_names(self) -> list[str]:
        return [register.name for register in all_registers(self._generation)]

    def field_names(self, register_name: str) -> list[str]:
        if f"{register_name.lower()}." == VARIABLE:
            return [VARIABLE + name for name in self._script.variable_names]
        register = register_named(register_name, self._generation)
        return [f"{register.name}.{field.name}" for field in register.fields] if register else []

    @cached_property
    def marker_texts(self) -> list[str]:
        markers = self._markers
        return list(dict.fromkeys([*(region.text for region in markers.regions), *markers.points.values()]))

    @cached_property
    def names(self) -> list[str]:
        """Every name that can start a condition, the most likely first."""
        calls = [call.name for call in self._trace.capture.calls]
        markers = [text for text in self.marker_texts if text.isidentifier()]
        own = [*self.buffer_names, *calls, *markers, *self.field_names("var")]
        fixed = [*FLAGS, *QUANTITIES, "writes", "reads", "not"]
        return list(dict.fromkeys([*fixed, *own, *self._opcodes, *self._events, *self.register_names]))

    @cached_property
    def _events(self) -> dict[str, int]:
        named = ((event_name(event, self._generation), event) for event in range(64))
        return {name.upper(): event for name, event in named if name.isidentifier()}

    def _variable(self, name: str) -> Quantity | None:
        alike = [each for each in self._script.variable_names if each.lower() == name.lower()]
        if not alike:
            return None
        column = self._script.variable(name if name in alike else alike[0])
        return Quantity(lambda _: column, lowest=NO_NUMBER + 1)

    def _using(self, symbol: Symbol) -> Mask:
        named = self._in_calls(lambda call: any(use.name == symbol.name for use in call.buffers))
        return named | self.touching(symbol.address, symbol.extent_bytes)

    def _in_calls(self, is_wanted: Callable[[Call], bool]) -> Mask:
        return np.array([*map(is_wanted, self._trace.capture.calls), False])[call_indices(self._trace)]

    def _marked(self, lower: str) -> Mask:
        markers = self._markers
        mask = mask_of(self._trace, [step for step, text in markers.points.items() if lower in text.lower()])
        for region in markers.regions:
            if lower in region.text.lower():
                mask[region.first_step : region.last_step + 1] = True
        return mask
