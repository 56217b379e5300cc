"""Which columns a slot's table has room for, and how wide each is."""

from dataclasses import dataclass

from preddbg.analysis.slots.cells import CellView
from preddbg.analysis.slots.heat import Compared
from preddbg.analysis.slots.view import SlotView
from preddbg.ui.panels.db_memory.heat_map import heat_width
from preddbg.ui.panels.db_memory.ink import GAP, Faces

LEAST_BAR = 30  # pixels
_USUAL_BAR, _WIDEST_BAR = 56, 260
_STEADY_PIXELS = 12  # widths go up in such steps, so that the heat map seldom moves from slot to slot
_LEAST_HEAT, _GOOD_HEAT = 130, 290
_ROOMY = 800  # in less, a heat map is worth more than the offsets and the comparison


@dataclass(slots=True)
class Columns:
    """Widths in pixels, in order from the left. A column that is left out has none."""

    name: float
    offset: float = 0
    counter: float = 0  # each of the two
    difference: float = 0
    compared: float = 0
    totals: float = 0
    heat: float = 0

    @property
    def width(self) -> float:
        return (
            self.name
            + self.offset
            + 2 * self.counter
            + self.difference
            + self.compared
            + self.totals
            + self.heat
        )


def plan_columns(
    view: SlotView, compared: Compared | None, uses: int, *, faces: Faces, room: float
) -> Columns:
    """The counters and differences always show. The rest come in as there is room, the heat map first."""
    cells = [cell for pair in view.pairs if pair.enabled for cell in (pair.begin, pair.end)]
    name = max(faces.mono.width(view.pairs[-1].name.removeprefix("DB")), faces.small.width("DB")) + GAP
    counter = (
        max([faces.small.width("Begin"), *(_text_width(cell, faces) for cell in cells)])
        + faces.small.height
        + 14
    )
    heading = max(faces.small.width(str(each)) for each in view.headings) + GAP
    numbers = difference_width(view, faces) + 3 * GAP
    difference = max(numbers + LEAST_BAR, faces.small_bold.width("End − begin") + 2 * GAP)
    plan = Columns(name, counter=max(counter, heading), difference=difference)
    if plan.width + 2 * _STEADY_PIXELS <= room:
        plan.counter += -plan.counter % _STEADY_PIXELS
    elif plan.width > room:
        plan.difference = max(numbers, difference - (plan.width - room))
        plan.counter = (room - name - plan.difference) // 2
        return plan
    wanted_heat = heat_width(uses) if uses > 1 else 0
    comparison = max(faces.small.width(str(compared.heading)) + 2 * GAP, 120) if compared else 0
    totals = _totals_width(view, faces)
    least_heat, good_heat = min(wanted_heat, _LEAST_HEAT), min(wanted_heat, _GOOD_HEAT)
    if compared and compared.is_chosen and plan.width + comparison <= room:
        plan.compared = comparison
    if plan.width + totals + (0 if view.overlap else least_heat) <= room:
        plan.totals = totals
    if plan.width + least_heat > room:
        wanted_heat = good_heat = 0
    has_extras = room >= _ROOMY or not wanted_heat
    if has_extras and not plan.compared and plan.width + comparison + good_heat <= room:
        plan.compared = comparison
    offset = faces.small.width("Offset") + 2 * GAP
    if has_extras and plan.width + offset + good_heat <= room:
        plan.offset = offset
    _share_out(plan, room, wanted_heat=wanted_heat, good_heat=good_heat)
    return plan


def difference_width(view: SlotView, faces: Faces) -> float:
    """Of the numbers beside the bars."""
    texts = [pair.difference for pair in view.pairs if pair.enabled]
    return faces.mono.width(max([*texts, "0,000"], key=len)) + 3


def _share_out(plan: Columns, room: float, *, wanted_heat: float, good_heat: float) -> None:
    """Spare room goes to the heat map, and what that cannot use to the bars and the counters."""
    plan.difference += max(min(room - plan.width - good_heat, _USUAL_BAR - LEAST_BAR), 0)
    plan.heat = min(room - plan.width, wanted_heat)
    plan.counter += min((room - plan.width) // 6, 40)
    bars = 2 if plan.compared else 1
    longer = min((room - plan.width) // bars, _WIDEST_BAR)
    plan.difference += longer
    plan.compared += longer if plan.compared else 0


def _text_width(cell: CellView, faces: Faces) -> float:
    return (faces.small if cell.brief else faces.mono).width(cell.text)


def _totals_width(view: SlotView, faces: Faces) -> float:
    widths = [faces.bold.width(total.amount) for total in view.totals]
    widths += [faces.small.width(str(line)) for total in view.totals for line in (total.source, total.caveat)]
    return max(*widths, faces.small.width("draw 0000, over all 00 DBs")) + 3 * GAP if widths else 0
