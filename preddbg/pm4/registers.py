"""Register names, fields and enums. A generation's table is loaded when first used."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import msgspec

from preddbg.pm4.chips import Generation
from preddbg.pm4.kernel_registers import kernel_register_name


@dataclass(frozen=True, slots=True)
class RegisterField:
    name: str
    low: int
    high: int
    labels: Mapping[int, str]

    def extract(self, register_value: int) -> int:
        return register_value >> self.low & (1 << self.high - self.low + 1) - 1

    def text(self, register_value: int) -> str:
        """Word this field of a register's value: its enum name, or else the number."""
        value = self.extract(register_value)
        return self.labels.get(value) or (f"{value:#x}" if value > 0xFFFF else str(value))


@dataclass(frozen=True, slots=True)
class Register:
    address: int  # in bytes
    name: str
    fields: tuple[RegisterField, ...]


def register_at(address: int, generation: Generation) -> Register | None:
    return _table(generation).by_address.get(address)


def register_named(name: str, generation: Generation) -> Register | None:
    return _table(generation).by_name.get(name.upper())


def all_registers(generation: Generation) -> tuple[Register, ...]:
    """Return a generation's registers in address order."""
    return tuple(_table(generation).by_name.values())


def register_name(address: int, generation: Generation) -> str:
    """Name a register, or give its byte address if the table lacks it."""
    if register := register_at(address, generation):
        return register.name
    return kernel_register_name(address, generation) or f"register {address:#x}"


def event_name(event: int, generation: Generation) -> str:
    return _table(generation).events.get(event, f"event {event:#04x}")


class _FieldRow(msgspec.Struct, array_like=True):
    name: str
    low: int
    high: int
    enum: str = ""


class _File(msgspec.Struct):
    registers: list[tuple[int, str, list[_FieldRow]]]
    enums: dict[str, dict[int, str]]


@dataclass(frozen=True, slots=True)
class _Table:
    by_address: dict[int, Register]
    by_name: dict[str, Register]
    events: dict[int, str]


@cache
def _table(generation: Generation) -> _Table:
    path = files("preddbg.resources") / "registers" / f"{generation.label.replace('.', '')}.json"
    file = msgspec.json.decode(path.read_bytes(), type=_File)

    def fields(rows: list[_FieldRow]) -> tuple[RegisterField, ...]:
        return tuple(RegisterField(row.name, row.low, row.high, file.enums.get(row.enum, {})) for row in rows)

    registers = [Register(address, name, fields(rows)) for address, name, rows in file.registers]
    return _Table(
        by_address={register.address: register for register in registers},
        by_name={register.name.upper(): register for register in registers},
        events=file.enums["VGT_EVENT_TYPE"],
    )
