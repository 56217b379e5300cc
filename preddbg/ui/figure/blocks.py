"""The blocks of a figure. Each is laid out for a width, with its top left corner at (0, 0)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from preddbg.analysis.slots.cells import CellView
from preddbg.analysis.slots.heat import Troubles, compare, heat_view, in_view
from preddbg.analysis.slots.uses import uses_of
from preddbg.analysis.summaries.story import Story, footer_of
from preddbg.analysis.timeline.axis import kept_inside
from preddbg.analysis.timeline.labels import Tone
from preddbg.analysis.timeline.lanes import Kind
from preddbg.analysis.timeline.timeline import Timeline
from preddbg.capture.figure import On
from preddbg.plain_text import counted
from preddbg.trace.locations import address_of
from preddbg.trace.verdicts import Verdict
from preddbg.ui.figure.material import Key, Material, result_key
from preddbg.ui.figure.painter import CroppingPainter, face, write
from preddbg.ui.panels.db_memory.canvas import Canvas
from preddbg.ui.panels.db_memory.heat_map import HeatPicture
from preddbg.ui.panels.db_memory.picture import SlotPicture
from preddbg.ui.panels.levels.drawing import draw_lanes, draw_numbers
from preddbg.ui.panels.levels.lettering import Lettering, colour_of
from preddbg.ui.panels.levels.rows import Rows, height_of
from preddbg.ui.panels.predication.rich_text import chain_rows
from preddbg.ui.theme import RACE_SHAPE, RACE_WORDS, SEVERITY_SHAPES, Look, colours, verdict_look

PAD = 12  # pixels, inside a block
TAG_ROOM = 24  # above the lanes, for the numbers of the callouts
_CHAIN_PIXELS = 250  # the chain of causes is cut short below this
_MOST_EDITS = 12
_SHARPEST_SCALE = 3  # of a PNG
_LANE_COLOURS = (
    (Kind.RING, "ring", Tone.RING, 0.2),
    (Kind.IB1, "IB1", Tone.IB1, 0.2),
    (Kind.IB2, "IB2", Tone.IB2, 0.2),
    (Kind.QUERIES, "query with samples", Tone.QUERY, 0.36),
    (Kind.QUERIES, "without", Tone.QUERY, 0.03),
)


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


def headed(title: str, aside: str, width: float) -> Block:
    block, c, bold = Block(), colours(), face(1.05, bold=True)
    line = QRectF(PAD, 8, width - 2 * PAD, bold.height)
    line.setLeft(block.canvas.label(line, title, bold, c.text).right() + PAD)
    block.canvas.label(line, aside, face(), c.muted)
    block.height = line.bottom() + 6
    return block


def levels_block(material: Material, story: Story, width: float) -> Block:
    trace, span, font = material.trace, story.span, face()
    shown = "the whole run" if len(span) == len(trace.steps) else f"steps {span.start:,} to {span.stop - 1:,}"
    block = headed("Submission levels", f"The ring calls command buffers (IBs). Shown: {shown}.", width)
    timeline = Timeline(material.analysis)
    timeline.show_findings(story.faults)
    flipped = trace.work.step_column[material.flipped if material.flipped is not None else []]
    timeline.show_flipped(flipped.astype(np.intp))
    rect = QRectF(PAD, block.height + TAG_ROOM, width - 2 * PAD, height_of(timeline.lanes()))
    rows = Rows(
        timeline, rect, *kept_inside(timeline.axis, *map(timeline.axis.start, (span.start, span.stop)))
    )
    under = QRectF(rows.frame.left(), rect.bottom() + 2, rows.frame.width(), font.height)
    _legend(block, under, timeline, span)

    def paint(painter: CroppingPainter) -> None:
        draw_numbers(painter, rows, Lettering(painter, draw_lanes(painter, rows)))

    block.height, block.paint = under.bottom() + 6, paint
    block.targets, block.step_rect = span_targets(rows), rows.step_rect
    return block


def _legend(block: Block, line: QRectF, timeline: Timeline, span: range) -> None:
    """A swatch for each lane that has a colour of its own, and the verdicts that are in view."""
    trace, canvas, c, font = timeline.analysis.trace, block.canvas, colours(), face(0.92)
    kinds, x = {lane.kind for lane in timeline.lanes()}, line.left()
    for kind, name, tone, strength in _LANE_COLOURS:
        if kind in kinds:
            swatch, colour = QRectF(round(x), line.top() + 2, 18, line.height() - 4), colour_of(tone)
            canvas.box(swatch, c.tint(colour, strength), c.tint(colour, 0.7), radius=2)
            x = (
                canvas.label(
                    line.translated(swatch.right() + 5 - line.left(), 0), name, font, c.muted
                ).right()
                + PAD
            )
    shown = slice(trace.work.at(span.start).start, trace.work.at(span.stop).start)
    races = trace.work_races[shown]
    looks = [verdict_look(Verdict(each)) for each in np.unique(trace.work_verdicts[shown][~races]).tolist()]
    if races.any():
        looks.append(Look(RACE_SHAPE, "race", c.race))
    for look in looks:
        x = canvas.label(line.translated(x - line.left(), 0), str(look), font, look.colour).right() + PAD


def memory_block(material: Material, story: Story, width: float) -> Block:
    view, analysis = story.view, material.analysis
    kind = view.focus.subject.kind if view else None
    block = headed("DB memory" if kind else "Memory", "", width)
    top = block.height - 5
    if view is None:
        text = "No query slot or predicate word is used here."
        block.height = write(block.canvas, QPointF(PAD, top + 5), width, text, face(), colours().muted) + PAD
        return block
    palette = replace(colours(), link=colours().text)
    uses = uses_of(analysis, kind) if kind and view.use is not None else None
    compared = compare(analysis, kind, view.use) if kind and view.use is not None else None
    picture = SlotPicture(view, width - 4, palette, compared=compared, uses=len(uses or ()))
    heat = None
    if uses and (frame := picture.heat_frame):
        indices = in_view(len(uses), frame.capacity, current=view.use)
        troubles = Troubles(uses, material.findings)
        for index in indices:
            uses.counts(index)
        other = compared.index if compared and picture.is_comparing else None
        columns = heat_view(analysis, uses, troubles, indices=indices, current=view.use, compared=other)
        heat = HeatPicture(columns, frame, palette, flagged=troubles.indices, scale=_SHARPEST_SCALE)

    def paint(painter: CroppingPainter) -> None:
        painter.translate(2, top)
        picture.paint(painter)
        if heat:
            heat.paint(painter)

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
        targets[key] = picture.headline_rect.adjusted(-4, -1, 4, 1)
    return targets


def predication_block(material: Material, story: Story, width: float) -> Block:
    """The chain on its thread, with the root cause in amber, as the panel has it."""
    block, c, font = headed("Predication", "From the effect back to its causes.", width), colours(), face()
    canvas, chain = block.canvas, story.explanation.chain
    # What decides a verdict is not the cause of a finding.
    causes = [] if story.subject.finding else [chain[index] for index in story.explanation.roots]
    rows = chain_rows(story.reasons, [at for at, reason in enumerate(story.reasons) if reason in causes])
    left = 3 * PAD + max((font.width(row.heading) for row in rows), default=0)
    y, dots = block.height, []
    for row in rows:
        if y > _CHAIN_PIXELS:
            break
        indent = 10 * min(row.depth, 4) + PAD / 2
        dots.append(QRectF(PAD, round(y + font.height / 2) - 3, 7, 7))
        write(canvas, QPointF(2 * PAD + indent, y), width, row.heading, font, row.colour)
        room, colour = width - left - indent - PAD, row.colour if row.is_root else c.text
        y = write(canvas, QPointF(left + indent, y), room, str(row.text), font, colour) + 4
    if dots:
        canvas.box(QRectF(PAD + 3, dots[0].top(), 1, dots[-1].top() - dots[0].top()), c.border)
    for dot, row in zip(dots, rows, strict=False):
        canvas.box(dot, c.panel, row.colour, radius=3)
    rest = len(chain) - len(dots)
    if rest or not dots:
        text = f"{counted(rest, 'more line')} not shown" if rest else str(story.explanation.sentence)
        y = write(canvas, QPointF(PAD, y), width - 2 * PAD, text, font, c.muted) + 4
    block.height = y + 4
    return block
