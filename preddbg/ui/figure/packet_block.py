"""The block of a figure that lists the chain's packets, or for a script its source lines."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from PySide6.QtCore import QPointF, QRect, QRectF

from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.story import Gap, Story, source_of
from preddbg.capture.figure import On
from preddbg.ui.figure.blocks import PAD, Block, headed, look_of
from preddbg.ui.figure.material import Key, Material
from preddbg.ui.figure.painter import CroppingPainter, face, mono_face, write
from preddbg.ui.panels.packets.delegate import RAIL_PITCH, CellPainter
from preddbg.ui.panels.packets.model import HEADINGS, Line, step_line
from preddbg.ui.theme import colours, verdict_look

_ROW_PAD = 6  # pixels, above and below a row's text


def packets_block(
    material: Material, story: Story, width: float, *, rows: Sequence[int | Gap], goes_on: bool = False
) -> Block:
    """`goes_on` is for the rows that come after the memory, where that stands between them."""
    c, font, cells = colours(), face(), CellPainter()
    is_script = material.trace.capture.is_script
    title, things = ("Source", "calls") if is_script else ("Packets", "commands")
    aside = (
        "Continued." if goes_on else f"The {things} that matter here, in the order that the GPU runs them."
    )
    block = headed(title, aside, width)
    lines = {row: _line(material.analysis, row, story) for row in rows if isinstance(row, int)}
    widths = _widths(list(lines.values()), width)
    lefts, y = [sum(widths[:index]) for index in range(4)], int(block.height)
    headings = [*HEADINGS[1:3], "Line" if is_script else HEADINGS[3], HEADINGS[4]]
    for index, heading in enumerate(headings):
        rect = QRectF(lefts[index] + 3, y, widths[index] - 9, font.height)
        block.canvas.label(rect, heading, font, c.muted, index == 0)
    y += font.height + 5
    placed = []
    for row in rows:
        if isinstance(row, Gap):
            block.canvas.label(
                QRectF(lefts[1], y, width, font.height + 4), f"⋮  {row.text}", face(0.88), c.muted
            )
            y += font.height + 4
            continue
        room = QRectF(lefts[2] + 4, y + _ROW_PAD, widths[2] - 8, 0)
        name_left = lefts[1] + (lines[row].level + 1) * RAIL_PITCH + 2
        bottom = _write_summary(block, material.analysis, lines[row], room=room, name_left=name_left)
        height = ceil(bottom) - y + _ROW_PAD - 1
        block.targets[Key(On.PACKET, row)] = QRectF(5, y + 1, width - 10, height - 2)
        rects = [QRect(x, y + 3, size, font.height + _ROW_PAD) for x, size in zip(lefts, widths, strict=True)]
        placed.append((lines[row], rects))
        y += height
    if subject := block.targets.get(Key(On.PACKET, story.subject.step)):
        block.canvas.box(subject, c.tint(look_of(story).colour, 0.12))

    def paint(painter: CroppingPainter) -> None:
        for line, (step, packet, _, verdict) in placed:
            cells.step(painter, step, line)
            cells.packet(painter, packet, line)
            cells.verdict(painter, verdict, line)

    block.height = y + 8
    block.paint = paint
    return block


def _widths(lines: list[Line], width: float) -> list[int]:
    """Of the step, the packet, the summary and the verdict."""
    digit = face(0.95).width("0") + 0.5
    step = ceil(digit * max(len(str(lines[-1].step)), 4)) + PAD + 6
    packet = ceil(digit * max(20, *(len(line.name) for line in lines))) + 3 * RAIL_PITCH + PAD
    words = ["✕ skipped", *(str(line.verdict or "") for line in lines)]
    verdict = ceil(max(map(face(bold=True).width, words))) + 2 * PAD
    return [step, packet, int(width) - step - packet - verdict, verdict]


def _line(analysis: Analysis, step: int, story: Story) -> Line:
    """Of a multi-draw, one draw is the subject."""
    line = step_line(analysis, step)
    if step == story.subject.step and story.subject.work is not None:
        decision = analysis.trace.work_decision(story.subject.work)
        line = replace(line, verdict=verdict_look(decision.verdict, decision.lean, decision.race))
    if step in story.callouts and line.summary_colour is colours().muted:
        line = replace(line, summary_colour=colours().text)
    return line


def _write_summary(block: Block, analysis: Analysis, line: Line, *, room: QRectF, name_left: float) -> float:
    """Nothing is cut: a long line wraps. Returns the y under it."""
    c, canvas, mono = colours(), block.canvas, mono_face(0.95)
    source = source_of(analysis, line.step)
    if source is None:
        return write(canvas, room.topLeft(), room.width(), line.summary, face(), line.summary_colour)
    gutter = mono.width(f"{source.number:3} ")
    write(canvas, room.topLeft(), gutter, str(source.number), mono, c.muted)
    left, width = room.left() + gutter, room.width() - gutter
    y = write(canvas, QPointF(left, room.top()), width, source.text, mono, line.summary_colour)
    if source.remark:  # under the packet's name
        at = QPointF(name_left, room.top() + mono.height + 2)
        y = max(y, write(canvas, at, room.left() - name_left - PAD, source.remark, face(0.88), c.muted))
    return y
