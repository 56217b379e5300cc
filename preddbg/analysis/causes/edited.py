"""The links of a chain which say that a packet in it is not as it was captured."""

from collections.abc import Sequence

from preddbg.analysis.causes.explanation import Reason, Role
from preddbg.analysis.naming.packet_edits import edited_words
from preddbg.analysis.run import Analysis


def with_edits(analysis: Analysis, chain: Sequence[Reason], step: int | None) -> tuple[Reason, ...]:
    """Add a link for each edited packet in a chain, and for the one at the step that it explains."""
    trace = analysis.trace
    if not trace.steps.edited:
        return tuple(chain)
    named = dict.fromkeys([step, *(each for reason in chain for each in reason.steps)])
    edited = [each for each in named if each is not None and each in trace.steps.edited]
    return *chain, *(Reason(Role.EDITED, edited_words(analysis.names, trace, each)) for each in edited)
