"""The blocks of a figure. Each is laid out for a width, with its top left corner at (0, 0)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF

from preddbg.analysis.run import Analysis
from preddbg.analysis.slots.cells import CellView
from preddbg.analysis.summaries.story import Gap, Story, footer_of, rows_of
from preddbg.analysis.timeline.axis import kept_inside
from preddbg.analysis.timeline.timeline import Timeline
from preddbg.capture.figure import On
from preddbg.plain_text import counted
from preddbg.trace.locations import address_of
from preddbg.trace.trace import Trace
from preddbg.ui.figure.material import Key, Material, result_key
from preddbg.ui.figure.painter import CroppingPainter, face, write
from preddbg.ui.panels.db_memory.canvas import Canvas
from preddbg.ui.panels.db_memory.picture import SlotPicture
from preddbg.ui.panels.levels.drawing import draw_lanes, draw_numbers
from preddbg.ui.panels.levels.lettering import Lettering
from preddbg.ui.panels.levels.rows import Rows, height_of
from preddbg.ui.panels.packets.delegate import RAIL_PITCH, CellPainter
from preddbg.ui.panels.packets.model import HEADINGS, Line, step_line
from preddbg.ui.panels.predication.rich_text import role_colour
from preddbg.ui.theme import RACE_WORDS, SEVERITY_SHAPES, Look, colours, verdict_look

PAD = 12  # pixels, inside a block
TAG_ROOM = 24  # above the lanes, for the numbers of the callouts
_CHAIN_PIXELS = 250  # the chain of causes is cut short below this
_MOST_EDITS = 12


@dataclass(slots=True)
class Block:
    canvas: Canvas = field(default_factory=lambda: Canvas(colours().text))
    height: float = 0
    paint: Callable[[CroppingPainter], None] = lambda _: None  # over the canvas
    targets: dict[Key, QRectF] = field(default_factory=dict)  # what a mark can snap to
    step_rect: Callable[[int], QRectF | None] = lambda _: None  # a step's column on a timeline


def span_targets(rows: Rows) -> dict[Key, QRectF]:
    return {Key(On.SPAN, step, int(kind)): rect for step, kind, rect in rows.targets()}


def look_of(story: Story) -> Look:
    """The shape and colour of a story's title."""
    if finding := story.subject.finding:
        word = f"{finding.severity} {finding.id}"
        return Look(SEVERITY_SHAPES[finding.severity], word, colours().severity(finding.severity))
    explanation = story.explanation
    look = verdict_look(explanation.verdict, explanation.lean, explanation.race)
    return replace(look, word=RACE_WORDS[explanation.race] if explanation.race else "")


def title_block(material: Material, story: Story, width: float) -> Block:
    block, c, look = Block(), colours(), look_of(story)
    canvas, left = block.canvas, PAD + 6
    room = width - 2 * left
    title = f"{look.shape} {story.title}" + (f" ({look.word})" if look.word else "")
    y = write(canvas, QPointF(left, PAD), room, title, face(1.9, bold=True), look.colour)
    y = write(canvas, QPointF(left, y + 4), room, story.sentence, face(1.3), c.text)
    lines = []
    for fault in story.faults:
        about = "" if fault is story.subject.finding else f"{fault.severity.capitalize()} {fault.id}. "
        lines.append((f"{about}Fix: {fault.fix}", c.severity(fault.severity)))
    if material.flipped is not None:
        is_flipped = story.subject.work is not None and story.subject.work in material.flipped
        effect = "This verdict is flipped by" if is_flipped else "This run has"
        lines.append((f"✎ {effect} {counted(len(material.edits), 'what-if edit')}, listed below.", c.edit))
    for text, colour in lines:
        y = write(canvas, QPointF(left, y + 4), room, text, face(1.1), colour)
    block.height = y + PAD - 2
    canvas.box(QRectF(0, 0, width, block.height), c.tint(look.colour, 0.12), look.colour)
    return block


def notes_block(text: str, width: float) -> Block:
    block, c = Block(), colours()
    block.height = (
        write(block.canvas, QPointF(PAD + 6, 9), width - 2 * PAD - 12, text, face(1.15), c.text) + 7
    )
    block.canvas.box(QRectF(0, 0, width, block.height), c.panel, c.border)
    block.canvas.box(QRectF(0, 0, 4, block.height), c.changed, None)
    return block


def footer_block(material: Material, story: Story, width: float) -> Block:
    block, c = Block(), colours()
    lines = [(footer_of(material.analysis, story.subject.step, material.name), c.text)]
    if story.assumes:
        lines.append(("Assumes: " + " ".join(story.assumes), c.muted))
    if edits := material.edits:
        rest = [f"and {len(edits) - _MOST_EDITS:,} more"] if len(edits) > _MOST_EDITS else []
        lines.append(("✎ What if: " + "; ".join([*edits[:_MOST_EDITS], *rest]) + ".", c.edit))
    for text, colour in lines:
        block.height = write(block.canvas, QPointF(2, block.height), width - 4, text, face(), colour) + 1
    return block


def _headed(title: str, aside: str, width: float) -> Block:
    block, c, bold = Block(), colours(), face(1.05, bold=True)
    line = QRectF(PAD, 8, width - 2 * PAD, bold.height)
    line.setLeft(block.canvas.label(line, title, bold, c.text).right() + PAD)
    block.canvas.label(line, aside, face(), c.muted)
    block.height = line.bottom() + 6
    return block


def levels_block(material: Material, story: Story, width: float) -> Block:
    trace, span, c, font = material.trace, story.span, colours(), face()
    shown = "the whole run" if len(span) == len(trace.steps) else f"steps {span.start:,} to {span.stop - 1:,}"
    legend = "   ".join(dict.fromkeys(_legend(trace, span)))
    block = _headed("Submission levels", f"The ring calls command buffers (IBs). Shown: {shown}.", width)
    timeline = Timeline(material.analysis)
    flipped = trace.work.step_column[material.flipped if material.flipped is not None else []]
    timeline.show_flipped(flipped.astype(np.intp))
    rect = QRectF(PAD, block.height + TAG_ROOM, width - 2 * PAD, height_of(timeline.lanes()))
    rows = Rows(
        timeline, rect, *kept_inside(timeline.axis, *map(timeline.axis.start, (span.start, span.stop)))
    )
    under = QRectF(rows.frame.left(), rect.bottom() + 2, rows.frame.width(), font.height)
    block.canvas.label(under, legend, face(0.92), c.muted, 1)

    def paint(painter: CroppingPainter) -> None:
        draw_numbers(painter, rows, Lettering(painter, draw_lanes(painter, rows)))

    block.height, block.paint = under.bottom() + 6, paint
    block.targets, block.step_rect = span_targets(rows), rows.step_rect
    return block


def _legend(trace: Trace, span: range) -> Iterable[str]:
    shown = slice(trace.work.at(span.start).start, trace.work.at(span.stop).start)
    for index in np.unique(np.frombuffer(trace.work.decision_indices, np.uint32)[shown])[:200].tolist():
        decision = trace.decisions[index]
        look = verdict_look(decision.verdict, race=decision.race)
        yield f"{look.shape} race" if look.colour is colours().race else str(verdict_look(decision.verdict))


def packets_block(material: Material, story: Story, width: float, others: Iterable[int]) -> Block:
    """`others` are packets that the user's marks point at."""
    trace, c, font, cells = material.trace, colours(), face(), CellPainter()
    block = _headed("Packets", "The commands that matter here, in the order that the GPU runs them.", width)
    rows = rows_of(trace, [*story.steps, *others])
    lines = {row: _line(material.analysis, row, story) for row in rows if isinstance(row, int)}
    is_script, digit = trace.capture.is_script, face(0.95).width("0") + 0.5
    verdicts = (face(bold=True).width(str(line.verdict or "")) for line in lines.values())
    widths = [
        ceil(digit * max(len(str(max(lines))), 4)) + PAD + 6,
        ceil(digit * max(len(line.name) for line in lines.values())) + 3 * RAIL_PITCH + 2 * PAD,
        0,
        ceil(max(font.width("Verdict"), *verdicts)) + 2 * PAD,
    ]
    widths[2] = int(width) - sum(widths)
    lefts, y = [sum(widths[:index]) for index in range(4)], int(block.height)
    headings = [*HEADINGS[1:3], "Line and call" if is_script else HEADINGS[3], HEADINGS[4]]
    for index, heading in enumerate(headings):
        rect = QRectF(lefts[index] + 3, y, widths[index] - 9, font.height)
        block.canvas.label(rect, heading, font, c.muted, index == 0)
    y += font.height + 5
    placed = []
    for row in rows:
        height = font.height + (4 if isinstance(row, Gap) else 13)
        if isinstance(row, Gap):
            block.canvas.label(QRectF(lefts[1], y, width, height), f"⋮  {row.text}", face(0.88), c.muted)
        else:
            block.targets[Key(On.PACKET, row)] = QRectF(5, y + 1, width - 10, height - 2)
            placed.append(
                (lines[row], [QRect(x, y, size, height) for x, size in zip(lefts, widths, strict=True)])
            )
        y += height
    block.canvas.box(
        block.targets[Key(On.PACKET, story.subject.step)], c.tint(look_of(story).colour, 0.12), None
    )

    def paint(painter: CroppingPainter) -> None:
        for line, rects in placed:
            for draw, rect in zip(
                (cells.step, cells.packet, cells.summary, cells.verdict), rects, strict=True
            ):
                draw(painter, rect.adjusted(0, 3, 0, -3), line)

    block.height, block.paint = y + 8, paint
    return block


def _line(analysis: Analysis, step: int, story: Story) -> Line:
    """A script's author knows the call, and not its packets. Of a multi-draw, one draw is the subject."""
    line, names, work = step_line(analysis, step), analysis.names, analysis.trace.work.at(step)
    if step == story.subject.step and story.subject.work is not None:
        decision = analysis.trace.work_decision(story.subject.work)
        line = replace(line, verdict=verdict_look(decision.verdict, decision.lean, decision.race))
    if step in story.callouts and line.summary_colour is colours().muted:
        line = replace(line, summary_colour=colours().text)
    if call := names.call(step):
        number = f"{names.work(work[0]).words.capitalize()} · " if work else ""
        line = replace(line, summary=f"{call.line}:  {number}{' '.join(call.text.split())}")
    return line


def memory_block(material: Material, story: Story, width: float) -> Block:
    block = _headed("DB memory" if story.view and story.view.focus.subject.kind else "Memory", "", width)
    top = block.height - 5
    if story.view is None:
        text = "No query slot or predicate word is used here."
        block.height = write(block.canvas, QPointF(PAD, top + 5), width, text, face(), colours().muted) + PAD
        return block
    picture = SlotPicture(story.view, width - 4, replace(colours(), link=colours().text))

    def paint(painter: CroppingPainter) -> None:
        painter.translate(2, top)
        picture.paint(painter)

    block.height, block.paint = top + picture.height + 6, paint
    block.targets = {key: rect.translated(2, top) for key, rect in slot_targets(picture, story).items()}
    return block


def slot_targets(picture: SlotPicture, story: Story) -> dict[Key, QRectF]:
    targets = {
        Key(On.CELL, address_of(spot.target.location)): spot.rect
        for spot in picture.spots
        if isinstance(spot.target, CellView)
    }
    if key := result_key(story):
        targets[key] = picture.conclusion_rect.adjusted(-4, 0, 4, 0)
    return targets


def predication_block(material: Material, story: Story, width: float) -> Block:
    block, c, font = _headed("Predication", "From the effect back to its causes.", width), colours(), face()
    reasons, y, shown = story.reasons, block.height, 0
    left = 2 * PAD + max((font.width(reason.role.value) for reason in reasons), default=0)
    for reason in reasons:
        if y > _CHAIN_PIXELS:
            break
        indent, shown = 10 * min(reason.depth, 4), shown + 1
        write(
            block.canvas, QPointF(PAD + indent, y), width, reason.role.value, font, role_colour(reason.role)
        )
        room = width - left - indent - PAD
        y = write(block.canvas, QPointF(left + indent, y), room, str(reason.text), font, c.text) + 4
    rest = len(story.explanation.chain) - shown
    if rest or not shown:
        text = f"{counted(rest, 'more line')} not shown" if rest else str(story.explanation.sentence)
        y = write(block.canvas, QPointF(PAD, y), width - 2 * PAD, text, font, c.muted) + 4
    block.height = y + 4
    return block
