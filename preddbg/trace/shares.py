"""What one draw adds to one counter. The emulator sums these, and explanations list them."""

from msgspec import Struct

from preddbg.capture.inputs import DrawInput
from preddbg.trace.barren import Barren
from preddbg.trace.counters import CountControl


class Share(Struct, frozen=True, gc=False):
    """If the draw runs, it adds `known`, and an unknown amount more unless `exact`."""

    known: int = 0
    exact: bool = True
    per_db: tuple[int, ...] | None = None
    written: int = 0  # stream-out primitives; `known` is those that did not fit
    lean: bool | None = None  # whether it is likely to add anything, by its state or the guessed generation


NOTHING = Share()
UNSTATED = Share(exact=False)
_LIKELY_NOTHING = Share(exact=False, lean=False)


def unstated_share(barren: Barren | None, *, counts_only_passes: bool) -> Share:
    """What the stream itself tells of a draw whose count is not stated."""
    if barren is None:
        return UNSTATED
    if barren.is_proved:
        return NOTHING
    return _LIKELY_NOTHING if counts_only_passes else UNSTATED


def occlusion_share(stated: DrawInput | None, complete: bool, control: CountControl, counter: int) -> Share:
    counts_passes = control.counts_passes(counter)
    exact = not control.counts_others(counter)
    if not counts_passes and not control.is_guess:
        return NOTHING if exact else UNSTATED
    share = _passing(stated, complete, exact)
    if not control.is_guess or (share.exact and not share.known):
        return share
    if not counts_passes:
        return _LIKELY_NOTHING
    return Share(exact=False, lean=True if share.known else None)


def _passing(stated: DrawInput | None, complete: bool, exact: bool) -> Share:
    if stated is not None and stated.samples_per_db is not None:
        return Share(sum(stated.samples_per_db), exact, stated.samples_per_db)
    if stated is not None and stated.samples is not None:
        return Share(stated.samples, exact)
    return NOTHING if complete and exact else UNSTATED


def streamout_share(stated: DrawInput | None, complete: bool, stream: int) -> Share:
    if stated is None or stated.streamout is None:
        return NOTHING if complete else UNSTATED
    counts = [entry for entry in stated.streamout if entry.stream == stream]
    lost = sum(abs(entry.needed - entry.written) for entry in counts)
    return Share(lost, written=sum(entry.written for entry in counts))
