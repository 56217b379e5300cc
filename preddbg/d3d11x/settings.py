"""Read and check the values that a user gives to a script's switches."""

import re
from collections.abc import Sequence

from preddbg.capture.script import OFF, ON, UNSET, Switch, SwitchKind
from preddbg.d3d11x.places import one_line, suggestion
from preddbg.errors import PreddbgError

_WORDS = {ON: 1, "true": 1, "yes": 1, OFF: 0, "false": 0, "no": 0}
_NUMBER = re.compile(r"-?(?:0x[0-9a-f]{1,15}|\d{1,18})")
_CONSTANTS = re.compile(r"D3D11\w+(?: *\| *D3D11\w+)*")


def setting_number(text: str) -> int | None:
    """Read a whole number, or on and off as 1 and 0."""
    text = text.lower()
    if _NUMBER.fullmatch(text):
        return int(text, 16 if "x" in text else 10)
    return _WORDS.get(text)


def has_switch(switches: Sequence[Switch], name: str) -> bool:
    return any(plain_name(switch.name) == plain_name(name) for switch in switches)


def switch_named(switches: Sequence[Switch], name: str) -> Switch:
    for switch in switches:
        if plain_name(switch.name) == plain_name(name):
            return switch
    names = [switch.name for switch in switches]
    listed = f"It has {one_line(', '.join(names), 300)}" if names else "It leaves nothing open"
    raise PreddbgError(f"the script has no switch `{one_line(name, 80)}`. {suggestion(name, names, listed)}")


def checked_value(switch: Switch, value: str | int) -> str:
    """Return a value in the form that the switch keeps, or say what it takes."""
    text = str(value).strip()
    number = setting_number(text)
    match switch.kind:
        case _ if text == UNSET == switch.default:
            return text
        case SwitchKind.FLAG:
            if number is not None:
                return {0: OFF, 1: ON}.get(number, str(number))
            takes = "on or off"
        case SwitchKind.NUMBER:
            if number is not None or _CONSTANTS.fullmatch(text):
                return text if number is None else str(number)
            takes = "a whole number"
        case SwitchKind.CHOICE | SwitchKind.ENTRY:
            parts = text.split(",") if switch.kind is SwitchKind.ENTRY else [text]
            found = [_choice(switch.choices, each.strip()) for each in parts]
            if all(found):
                return ", ".join(found)
            takes = f"one of {one_line(', '.join(switch.choices), 300)}"
    raise PreddbgError(f"{switch.name} takes {takes}, not `{one_line(text, 80)}`")


def plain_name(name: str) -> str:
    """A switch's name in the one form that any spelling of it comes to."""
    return name.replace("->", ".").replace(" ", "")


def _choice(choices: Sequence[str], text: str) -> str:
    """Find a choice by its whole name, or else by its name without its class."""
    fitting = [each for each in choices if each == text] or [
        each for each in choices if each.endswith(f"::{text}")
    ]
    return fitting[0] if len(fitting) == 1 else ""
