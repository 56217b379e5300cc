"""The way to a step: its frame, submit, IBs and markers."""

import numpy as np

from preddbg.analysis.frames import frame_starts
from preddbg.analysis.naming.text import Link, Target
from preddbg.analysis.run import Analysis
from preddbg.analysis.timeline.buffers import buffer_name
from preddbg.capture.model import Level
from preddbg.trace.steps import Entry


def crumbs_to(analysis: Analysis, step: int) -> list[Link]:
    """The outermost comes first."""
    trace, frames = analysis.trace, frame_starts(analysis)
    stack, crumbs = trace.steps.stack(step), []
    if len(frames) > 1:
        frame = int(frames.searchsorted(np.int64(step), "right")) - 1
        crumbs.append(Link(f"Frame {frame}", Target.STEP, int(frames[frame])))
    if len(trace.capture.submits) > len(frames):
        crumbs.append(Link(f"Submit {stack[0].submit}", Target.STEP, trace.submit_starts[stack[0].submit]))
    # A level links to the call that leads on from it, and the innermost to its first packet.
    for visit, inner in zip(stack, [*stack[1:], None], strict=True):
        words = "Ring" if visit.level is Level.RING else f"{visit.level.name} {buffer_name(analysis, visit)}"
        call = inner.entry_step if inner else None
        is_made_up = visit.entry is Entry.IMPLIED or trace.capture.is_script
        if visit.level is not Level.RING or not is_made_up or inner is None:
            crumbs.append(Link(words, Target.STEP, visit.first_step if call is None else call))
    return crumbs + [Link(each.text, Target.STEP, each.first_step) for each in analysis.markers.path(step)]
