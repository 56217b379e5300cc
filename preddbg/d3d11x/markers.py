"""Record PIX's markers and their kin."""

import re

from preddbg.capture.source import LabelKind
from preddbg.d3d11x import api
from preddbg.d3d11x.cpp.host import OutsideCall
from preddbg.d3d11x.cpp.values import Cell, Scope, as_unknown, pointee
from preddbg.d3d11x.operations import Marker
from preddbg.d3d11x.places import one_line
from preddbg.d3d11x.recorder import Recorder

_KINDS = ((api.MARKER_PUSH, LabelKind.PUSH), (api.MARKER_POP, LabelKind.POP), (api.MARKER_SET, LabelKind.SET))


def record_marker(recorder: Recorder, call: OutsideCall, scope: Scope) -> bool:
    """Record a call if it is a marker. A scoped one ends with `scope`."""
    if call.holder is None and api.MARKER_SCOPE.fullmatch(call.name):
        context = _record(recorder, call, LabelKind.PUSH)
        scope.at_exit.append(lambda: recorder.add("EndEvent", call.node, context, Marker(LabelKind.POP)))
        return True
    kind = next((kind for pattern, kind in _KINDS if pattern.fullmatch(call.name)), None)
    if kind:
        _record(recorder, call, kind)
    return kind is not None


def _record(recorder: Recorder, call: OutsideCall, kind: LabelKind) -> Cell | None:
    """Return the context that the marker is on."""
    first = call.cells[0].read() if call.cells else None
    context = pointee(call.holder.read()) if call.holder else None
    if isinstance(first, Cell) and not first.name.isupper():
        context = first
    recorder.add(call.name, call.node, context, Marker(kind, "" if kind is LabelKind.POP else _text(call)))
    return context


def _text(call: OutsideCall) -> str:
    values = [cell.read() for cell in call.cells]
    start = next((index for index, value in enumerate(values) if isinstance(value, str)), None)
    if start is None:
        return one_line(call.nodes[-1].written, 120) if call.nodes else ""
    rest = iter(values[start + 1 :])

    def fill(match: re.Match[str]) -> str:
        value = next(rest, match[0])
        return value if isinstance(value, str) else as_unknown(value).text

    return one_line(re.sub(r"%[-\d.lhz]*[duisSxX]", fill, str(values[start])), 120)
