"""`// @set NAME=VALUE`: a switch's value, kept in the script itself. It takes the place of the default."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from preddbg.capture.script import Script, Switch
from preddbg.d3d11x.comments import SETTING, Input
from preddbg.d3d11x.settings import checked_value, has_switch, plain_name, switch_named
from preddbg.errors import PreddbgError
from preddbg.plain_text import usual_line_end

_KIND = re.compile(r"^\w+:(?!:)")  # as in `call:Paint`
_OPENING_COMMENT = re.compile(r"(?:[ \t]*//[^\r\n]*(?<!\\)(?:\r{0,2}\n|\r))*")
_SETTING_LINE = re.compile(
    rf"(?<![^\r\n])[ \t]*//[ \t]*@{SETTING}[ \t]+((?:(?!//)[^\r\n])+)=(?:(?![ \t]*//)[^=\r\n])*"
)


def settings_in(inputs: Sequence[Input]) -> dict[str, str]:
    """The names and values as they are written. Of two for one name, the later holds."""
    return dict(_parts(each) for each in inputs if each.kind == SETTING)


def checked_settings(inputs: Sequence[Input], switches: Sequence[Switch], code: str) -> dict[str, str]:
    """The same in the form that a run's switches keep. One that is not reached now may be so later."""
    settings = {}
    for each in (each for each in inputs if each.kind == SETTING):
        name, value = _parts(each)
        is_in_code = bool(name) and all(word in code for word in re.findall(r"\w+", _KIND.sub("", name)))
        try:
            if has_switch(switches, name) or not is_in_code:
                switch = switch_named(switches, name)
                name, value = switch.name, checked_value(switch, value)
        except PreddbgError as error:
            raise each.error(f"@{SETTING}: {error.cause.removesuffix('.')}.") from None
        settings[name] = value
    return settings


def with_defaults(script: Script, settings: Mapping[str, str], given: Mapping[str, str]) -> Script:
    """Show a run's stated values as its defaults. `given` holds those that the user has set over them."""

    def stated(switch: Switch) -> Switch:
        if switch.name not in settings:
            return switch
        return replace(switch, default=settings[switch.name], given=given.get(switch.name))

    return replace(
        script,
        switches=tuple(map(stated, script.switches)),
        entry=script.entry and stated(script.entry),
        unknown_calls=tuple(map(stated, script.unknown_calls)),
    )


def given_settings(script: Script) -> dict[str, str]:
    """The values that the user has set, where the script alone would have others."""
    return {each.name: each.value for each in script.settable if each.value != each.default}


def written_into(text: str, settings: Mapping[str, str]) -> str:
    """Change the lines that set these switches, and add those that are lacking under the opening comment."""
    lines = {plain_name(name): f"// @{SETTING} {name}={value}" for name, value in settings.items()}
    present = {plain_name(match[1]) for match in _SETTING_LINE.finditer(text)}
    text = _SETTING_LINE.sub(lambda match: lines.get(plain_name(match[1]), match[0]), text)
    opening, end = _OPENING_COMMENT.match(text), usual_line_end(text)
    start = opening.end() if opening else 0
    added = "".join(line + end for name, line in lines.items() if name not in present)
    return text[:start] + added + text[start:]


def _parts(setting: Input) -> tuple[str, str]:
    name, _, value = setting.text.rpartition("=")  # a name can hold `==`
    return name.strip(), value.strip()
