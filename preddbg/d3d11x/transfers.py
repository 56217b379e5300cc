"""Work out which bytes a Copy, Update, Clear, Generate or Resolve call writes."""

from collections.abc import Sequence

from preddbg.capture.source import WorkKind
from preddbg.d3d11x.arguments import Argument
from preddbg.d3d11x.operations import Transfer


def transfer(name: str, kind: WorkKind, arguments: Sequence[Argument]) -> Transfer:
    """Describe the write. Where its range does not follow, the whole target becomes unknown."""
    target = arguments[0].resource()
    match name.removesuffix("1"), arguments:
        case "CopyResource", [_, source]:
            return Transfer(kind, target, source=source.resource())
        case "CopySubresourceRegion", [_, _, x, _, _, source, _, box, *_]:
            start, span = x.word(), _span(box)
            if span and start is not None and start % 4 == 0:
                return Transfer(kind, target, start, span[1], source.resource(), span[0])
        case "CopyStructureCount", [_, offset, _]:
            start = offset.word()
            if start is not None and start % 4 == 0:
                return Transfer(kind, target, start, 4)
        case "UpdateSubresource", [_, _, box, data, *_]:
            if span := _span(box):
                return Transfer(kind, target, span[0], span[1], words=data.words(span[1]))
        case "ClearUnorderedAccessViewUint", [_, values]:
            return Transfer(kind, target, fill=next(iter(values.words(4)), None), through_view=True)
        case (("ClearUnorderedAccessViewFloat" | "ClearView"), [_, values, *rectangles]):
            first = values.field(0)
            zero = (first.is_null or first.value == 0.0) and all(each.is_null for each in rectangles)
            return Transfer(kind, target, fill=0 if zero else None, through_view=True)
    return Transfer(kind, target)


def _span(box: Argument) -> tuple[int, int | None] | None:
    """Read a D3D11_BOX over a buffer as an offset and a size in whole words, if it is known."""
    if box.is_null:
        return 0, None
    left, right, top, bottom, front, back = (
        box.field(name).word() for name in ("left", "right", "top", "bottom", "front", "back")
    )
    if left is None or right is None or top is None or bottom is None or front is None or back is None:
        return None
    if left >= right or top >= bottom or front >= back:
        return 0, 0  # an empty box writes nothing
    return None if left % 4 or right % 4 else (left, right - left)
