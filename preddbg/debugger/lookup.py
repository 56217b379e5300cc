"""Finds what a user names: a step, a piece of work, an address or a source line."""

import re
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.run import Analysis
from preddbg.capture.memory import ADDRESS_MASK
from preddbg.capture.model import Capture
from preddbg.debugger.stepping import face_of_call
from preddbg.errors import PreddbgError
from preddbg.numerals import parse_hex, parse_number, quoted
from preddbg.plain_text import counted, printable
from preddbg.pm4.registers import all_registers, register_named
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.trace import Trace

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)


def checked_step(trace: Trace, step: int) -> int:
    if not 0 <= step < len(trace.steps):
        raise PreddbgError(f"there is no step {step}: the steps run from 0 to {len(trace.steps) - 1}")
    return int(step)


def work_index(trace: Trace, number: int) -> int:
    if not 1 <= number <= len(trace.work):
        held = counted(len(trace.work), "draw or dispatch", "draws and dispatches")
        cause = f"there is no draw {number}: the capture has {held}, numbered from 1"
        raise PreddbgError(cause, file=trace.capture.name or None)
    return int(number) - 1


def address_named(trace: Trace, address: int | str) -> int:
    return address_in(trace.capture, address)


def address_in(capture: Capture, address: int | str) -> int:
    """A number, or text as the window shows it: "0x1000", "pQuery" or "pQuery+8". It is cut to 48 bits."""
    if not isinstance(address, str):
        return int(address) & ADDRESS_MASK
    symbols = {symbol.name: symbol.address for symbol in capture.symbols}
    name, offset = address.strip(), "0"
    if name not in symbols and "+" in name:
        name, offset = map(str.strip, name.rsplit("+", 1))
    try:
        start = symbols[name] if name in symbols else parse_hex(name)
        return (start + parse_number(offset)) & ADDRESS_MASK
    except PreddbgError:
        raise PreddbgError(f"{quoted(address)} is not a hex address or a buffer's name") from None


def dword_aligned(address: int) -> int:
    if address % 4:
        raise PreddbgError(f"the address {address:#x} is not a multiple of 4")
    return address


def missing_ibs(trace: Trace) -> list[int]:
    """The locations of the IBs that were called and not captured."""
    return [each.location or 0 for each in trace.incidents if each.kind is IncidentKind.MISSING_IB]


def register_address(trace: Trace, name: str) -> int:
    register = register_named(name.strip(), trace.chip.generation)
    if register is None:
        known = [each.name for each in all_registers(trace.chip.generation)]
        hint = "".join(f". Did you mean {each}?" for each in get_close_matches(name[:80].upper(), known, 1))
        raise PreddbgError(f"{trace.chip.generation.label} has no register '{printable(name[:80])}'{hint}")
    return register.address


def steps_at_address(trace: Trace, address: int) -> NDArray[np.intp]:
    """Each run of a packet that holds this address."""
    steps = trace.steps
    starts = steps.address_column
    near = np.flatnonzero((starts <= address) & (starts > address - (1 << 17)))
    _, first = np.unique(starts[near] << 14 | steps.header_column[near] >> 16 & 0x3FFF, return_index=True)
    holding = [starts[step] for step in near[first] if address < starts[step] + 4 * steps.size_dwords(step)]
    return near[np.isin(starts[near], holding)]


def first_line_of_call(trace: Trace, line: int) -> int:
    """The line on which the call that runs over this line starts, or else this line."""
    capture = trace.capture
    start = max((call.line for call in capture.calls if call.line <= line), default=line)
    if start == line or not capture.source:
        return line
    before = _NOT_CODE.sub("", "\n".join(capture.source.code.split("\n", line)[start - 1 : line - 1]))
    return start if before.count("(") > before.count(")") else line


def steps_on_line(analysis: Analysis, line: int) -> NDArray[np.intp]:
    """One step for each run of what a source line holds: a script's calls, or a dump's packets."""
    trace = analysis.trace
    capture = trace.capture
    if capture.is_script:
        starts = [call.address for call in capture.calls if call.line == line]
        marked = np.flatnonzero(np.isin(trace.steps.address_column, starts))
        return np.array([face_of_call(analysis, step).step for step in marked.tolist()], np.intp)
    found = [np.empty(0, np.intp)]
    for index, submit in enumerate(capture.submits):
        for region in submit.memory:
            dwords = np.flatnonzero(np.frombuffer(region.lines, "<u4") == line)
            if len(dwords):
                addresses = region.address + 4 * dwords
                runs = np.flatnonzero(np.isin(trace.steps.address_column, addresses))
                runs = np.union1d(runs, steps_at_address(trace, int(addresses[0])))
                found.append(runs[trace.steps.submit_column[runs] == index])
    return np.unique(np.concatenate(found))
