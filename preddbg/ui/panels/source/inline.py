"""What is shown at the end of a script's lines: values at the current call, its verdict, and switches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter

from preddbg.capture.script import Effect, Script, StackFrame, Switch, SwitchKind
from preddbg.plain_text import printable
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, mono_font, verdict_look

_MOST_VALUES = 4  # on one line
_MOST_CHARACTERS = 44
_MOST_STATEMENT_LINES = 6
_PADDING, _GAP = 5, 4
_NAME = re.compile(r"[^\W\d]\w*(?:(?:\.|->)[^\W\d]\w*)*")
_EFFECTS: dict[str, str] = {
    Effect.ANYTHING: "may do anything",
    Effect.DRAW: "taken to draw",
    Effect.DISPATCH: "taken to dispatch",
    Effect.CALLBACK: "taken to run its callback",
    Effect.NOTHING: "does nothing",
}


@dataclass(frozen=True, slots=True)
class Chip:
    """A few words in a small box. One with a switch can be clicked to set it."""

    text: str
    colour: QColor
    switch: Switch | None = None
    is_current: bool = False  # it is about the call at the cursor, and so is kept in view


def chips_by_line(session: Session) -> dict[int, list[Chip]]:
    """By the lines of the text that ran. On each, those that matter most come first."""
    capture, c = session.trace.capture, colours()
    chips: dict[int, list[Chip]] = {}
    call = session.names.call(session.cursor)
    if call and capture.source:
        if (index := session.debugger.work_index) is not None:
            decision = session.trace.work_decision(index)
            look = verdict_look(decision.verdict, decision.lean, decision.race)
            chips[call.line] = [Chip(str(look), look.colour, is_current=True)]
        lines = capture.source.code.split("\n")
        turns = [str(each) for each in reversed(capture.script.iterations(call.order))]
        for depth, frame in enumerate(capture.script.stack(call.order)):
            own = _values(frame, _statement(lines, frame.line))
            counters = [each for each in turns if not depth or each.partition(" ")[0] in frame.variables]
            values = list(dict.fromkeys((*counters, *own)))[:_MOST_VALUES]
            chips.setdefault(frame.line, []).extend(
                Chip(each, c.text, is_current=not depth) for each in values
            )
    for switch, text in _switch_words(capture.script):
        colour = c.unknown if switch.given is None else c.edit
        chips.setdefault(switch.line, []).append(Chip(text, colour, switch))
    return chips


def _statement(lines: list[str], line: int) -> str:
    """The text from a line's start to the end of its statement, with its inputs."""
    text = ""
    for each in lines[line - 1 : line - 1 + _MOST_STATEMENT_LINES]:
        text += each + "\n"
        if text.count("(") <= text.count(")"):
            break
    return text


def _values(frame: StackFrame, statement: str) -> list[str]:
    named = (name.replace("->", ".").removeprefix("this.") for name in _NAME.findall(statement))
    known = [name for name in dict.fromkeys(named) if frame.variables.get(name, "?") != "?"]
    # An object's value is its name, which the line has already.
    telling = [name for name in known if not str(frame.variables[name]).endswith(name)]
    return [f"{name} = {frame.variables[name]}" for name in telling]


def _switch_words(script: Script) -> Iterator[tuple[Switch, str]]:
    for switch in script.switches:
        sign = "=" if switch.kind is SwitchKind.NUMBER else "is"
        yield switch, f"{switch.name} {sign} {switch.value} ▾"
    for switch in script.unknown_calls:
        if switch.default != Effect.NOTHING or switch.given:
            yield switch, f"{_EFFECTS.get(switch.value, switch.value)} ▾"


def place_chips(
    chips: list[Chip], line: QRectF, right: float, *, may_cover: bool
) -> list[tuple[Chip, QRectF]]:
    """Lay chips out after a line's text, as far as they fit. If allowed, the current call's cover its end."""
    metrics = QFontMetrics(mono_font(0.85))
    widths = [metrics.horizontalAdvance(_shown(chip)) + 2 * _PADDING for chip in chips]
    left = line.right() + 3 * _GAP
    if may_cover:
        needed = sum(width + _GAP for chip, width in zip(chips[:2], widths, strict=False) if chip.is_current)
        left = min(left, right - needed)
    placed = []
    for chip, width in zip(chips, widths, strict=True):
        if left + width <= right:
            placed.append((chip, QRectF(left, line.top(), width, line.height())))
            left += width + _GAP
    return placed


def paint_chip(painter: QPainter, chip: Chip, box: QRectF) -> None:
    c = colours()
    if chip.is_current:  # it may lie over text
        painter.fillRect(box.adjusted(-_GAP, 0, _GAP, 0), c.selection)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setFont(mono_font(0.85))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(c.panel if chip.is_current else c.tint(chip.colour, 0.14))
    painter.drawRoundedRect(box, 3, 3)
    painter.setPen(chip.colour)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, _shown(chip))


def _shown(chip: Chip) -> str:
    half = _MOST_CHARACTERS // 2
    is_long = len(chip.text) > _MOST_CHARACTERS
    return printable(f"{chip.text[:half]}…{chip.text[-half:]}" if is_long else chip.text)
