"""Settle which receivers are the immediate context, where a script uses several and does not say."""

import re
from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from preddbg.capture.script import Switch, SwitchKind
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.operations import (
    BindForDraws,
    CommandList,
    Context,
    ContextKind,
    Execute,
    Finish,
    Marker,
    Program,
    Recorded,
    Shade,
    Signal,
    Simple,
    Transfer,
    Wait,
    needs_graphics,
)
from preddbg.d3d11x.recognition import COMMON_NAMES, OTHER

_SOUNDS_IMMEDIATE = re.compile(r"(?i)imm|main|gfx|graphics")
_SOUNDS_DEFERRED = re.compile(r"(?i)defer|worker")
_SOUNDS_COMPUTE = re.compile(r"(?i)async|compute|dma")
_CONTEXT_PARAMETER = re.compile(r"DeviceContext\w*[\s*&>]+(?:const\s+)?(\w+)")


def settle_contexts(program: Program, root: Node, given: Mapping[str, str]) -> list[Switch]:
    """Give each open context a kind, and return the switches by which the user can give it another."""
    calls: dict[str, list[Recorded]] = defaultdict(list)  # by the context's name
    for call in program.calls:
        if call.context and call.context.kind is ContextKind.IMMEDIATE and _needs_context(call):
            calls[call.context.name].append(call)
    if len(calls) < 2:
        return []
    signatures = [
        _CONTEXT_PARAMETER.findall(node.text) for node in root.walk() if node.type == "parameter_list"
    ]
    later = {name for names in signatures for name in names[1:]}
    first = max(calls, key=lambda name: (*_likeness_to_immediate(name, calls[name]), name not in later))
    # Two parameters of one function are two contexts.
    apart = {name for names in signatures if first in names for name in names if name in calls} - {first}
    fenced = _fenced_apart(program)
    switches = []
    for name, own in calls.items():
        if name == first and not apart:
            continue
        kinds = [ContextKind.IMMEDIATE, ContextKind.DEFERRED]
        if not any(needs_graphics(call.operation) for call in own):
            kinds.append(ContextKind.COMPUTE)
        default = ContextKind.IMMEDIATE
        if (
            name != first
            and ContextKind.COMPUTE in kinds
            and (name in fenced or _SOUNDS_COMPUTE.search(name))
        ):
            default = ContextKind.COMPUTE
        elif name != first and (name in apart or _SOUNDS_DEFERRED.search(name)):
            default = ContextKind.DEFERRED
        chosen = given.get(name) if given.get(name) in kinds else None
        may_be_other = all(call.name in COMMON_NAMES for call in own)
        choices = (*kinds, OTHER) if may_be_other else tuple(kinds)
        switches.append(Switch(name, SwitchKind.CHOICE, own[0].line, default, choices, chosen))
    _apply(
        program, {switch.name: Context(switch.name, ContextKind(switch.value)) for switch in switches}, calls
    )
    return switches


def other_receivers(lines: Mapping[str, int]) -> list[Switch]:
    """The switches of the receivers that are said to be no context, by which the user can take that back."""
    choices = (ContextKind.IMMEDIATE, ContextKind.DEFERRED, OTHER)
    return [
        Switch(name, SwitchKind.CHOICE, line, ContextKind.IMMEDIATE, choices, OTHER)
        for name, line in lines.items()
    ]


def _needs_context(call: Recorded) -> bool:
    operation = call.operation
    if isinstance(operation, Simple):
        return operation not in (Simple.NOT_MODELLED, Simple.NO_PACKETS)
    is_inert = isinstance(operation, (Marker, BindForDraws))
    return not is_inert and not (isinstance(operation, Wait) and operation.by_cpu)


def _likeness_to_immediate(name: str, calls: list[Recorded]) -> tuple[bool, ...]:
    return (
        any(isinstance(call.operation, Execute) for call in calls),
        not _SOUNDS_DEFERRED.search(name),
        bool(_SOUNDS_IMMEDIATE.search(name)),
        any(needs_graphics(call.operation) for call in calls),
        not _SOUNDS_COMPUTE.search(name),
    )


def _fenced_apart(program: Program) -> set[str]:
    """The contexts that wait for another's fence, or that another waits for. One queue has no need to."""
    inserted: dict[object, str] = {}
    found: set[str] = set()
    for call in program.calls:
        name = call.context.name if call.context else ""
        match call.operation:
            case Signal(fence):
                inserted[fence] = name
            case Wait(awaited, by_cpu=False) if inserted.get(awaited, name) != name:
                found |= {name, inserted[awaited]}
    return found


def _apply(program: Program, contexts: Mapping[str, Context], calls: Mapping[str, list[Recorded]]) -> None:
    for call in program.calls:
        if call.context and call.context.kind is ContextKind.IMMEDIATE:
            call.context = contexts.get(call.context.name, call.context)
    for name, context in contexts.items():
        has_work = any(isinstance(call.operation, Shade | Transfer) for call in calls[name])
        if context.kind is ContextKind.DEFERRED and has_work:
            program.assumes[f"The calls on {name} are taken to run as a list, after all the others."] = None
            _execute_last(program, context, calls[name][-1])


def _execute_last(program: Program, context: Context, last: Recorded) -> None:
    commands = CommandList(f"the list of {context.name}")
    for name, receiver, operation in (
        ("FinishCommandList", context, Finish(commands, restore=False)),
        ("ExecuteCommandList", None, Execute(commands, restore=False)),
    ):
        text = f"{name}, taken to follow for {context.name}"
        order = len(program.calls)
        program.calls.append(
            replace(last, name=name, text=text, order=order, context=receiver, operation=operation)
        )
