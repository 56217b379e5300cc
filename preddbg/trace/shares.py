"""What one draw adds to one counter. The emulator sums these, and explanations list them."""

from msgspec import Struct

from preddbg.capture.inputs import DrawInput
from preddbg.trace.counters import CountControl


class Share(Struct, frozen=True, gc=False):
    """If the draw runs, it adds `known`, and an unknown amount more unless `exact`."""

    known: int = 0
    exact: bool = True
    per_db: tuple[int, ...] | None = None
    written: int = 0  # stream-out primitives; `known` is those that did not fit


NOTHING, UNSTATED = Share(), Share(exact=False)


def occlusion_share(stated: DrawInput | None, complete: bool, control: CountControl, counter: int) -> Share:
    exact = not control.others >> counter & 1
    if not control.passes >> counter & 1:
        return NOTHING if exact else UNSTATED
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
