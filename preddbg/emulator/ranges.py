"""COND_EXEC and PRED_EXEC: conditions on the next so many dwords."""

from preddbg.capture.model import Level
from preddbg.emulator.compare import nonzero, nonzero_test
from preddbg.emulator.frame import Frame, Range
from preddbg.emulator.limits import MAX_OPEN_RANGES
from preddbg.emulator.machine import Dwords, Machine
from preddbg.emulator.overlay import range_end
from preddbg.pm4.forms import Form
from preddbg.trace.decisions import ALWAYS, Cause, Decision
from preddbg.trace.incidents import Incident, IncidentKind
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN, Assumption


def cond_exec(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    if not ran.may_run:
        return
    if not form.layout.used_on(m.chip.generation) and m.chip.is_radeon:
        # The chip finds its count elsewhere, so it skips nothing or the wrong dwords.
        m.note(IncidentKind.WRONG_LAYOUT)
        _open(m, form.exec_count.read(packet), m.logic.make(Cause.UNDEFINED, UNKNOWN), ran)
        return
    readable = form.address.is_known(packet)
    word = m.read(m.location(form.address.read(packet)), m.fetch_reader) if readable else None
    if m.frames[-1].level is Level.RING and (word is None or word.value is None):
        # The kernel wraps each job in one, on a word that is 1 unless the job was preempted.
        m.note(IncidentKind.RING_COND_EXEC)
        return
    if word is None:
        decision = m.logic.make(Cause.COND_EXEC, UNKNOWN)
    else:
        decision = m.logic.when(
            Cause.COND_EXEC, nonzero(word), assumes=word.assumes, evidence=nonzero_test(word)
        )
    _open(m, form.exec_count.read(packet), decision, ran)


def pred_exec(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    if ran.may_run:
        verdict = DRAWN if form.device_select.read(packet) & 1 else SKIPPED
        decision = m.logic.make(Cause.PRED_EXEC, verdict, assumes=frozenset({Assumption.DEVICE_ZERO}))
        _open(m, form.exec_count.read(packet), decision, ran)


def _open(m: Machine, size_dwords: int, decision: Decision, ran: Decision) -> None:
    frame = m.frames[-1]
    end = range_end(frame.overlay, frame.position, size_dwords)
    if end != frame.position + size_dwords:
        m.trace.steps.widened_counts[m.step] = end - frame.position
    if end > frame.end and frame.size_stated and frame.level is not Level.RING:
        m.note(IncidentKind.COND_PAST_END, size_dwords=size_dwords - (end - frame.end))
    # A COND_EXEC that does not run skips nothing. That matters only where its range could run without it.
    nested = ran is m.plain and all(end <= outer.end for outer in frame.ranges)
    if not nested and not ran.runs_for_certain:
        decision = m.logic.either(ran, decision, ALWAYS)
    if len(frame.ranges) >= MAX_OPEN_RANGES:
        m.stop()
    elif size_dwords:
        frame.ranges.append(Range(end, decision, m.step))
        m.interrupted = True


def derail(m: Machine, ran: Decision) -> None:
    """Nothing can be said of the rest of this buffer."""
    frame = m.frames[-1]
    if frame.level is not Level.RING:
        frame.scope = m.logic.both(frame.scope, m.logic.make(Cause.DERAILED, UNKNOWN))
        m.interrupted = True


def split_by(m: Machine, frame: Frame, packet_end: int) -> None:
    """Deal with ranges that end inside the packet that comes next."""
    for open_range in [found for found in frame.ranges if found.end < packet_end]:
        frame.ranges.remove(open_range)
        if frame.level is not Level.RING:
            m.trace.incidents.append(
                Incident(IncidentKind.COND_SPLIT, open_range.step, related_step=m.step + 1)
            )
        if not open_range.decision.runs_for_certain:
            # A skip would land on the packet's body, and take it for a header.
            lost = m.logic.make(Cause.DERAILED, UNKNOWN, parts=(open_range.decision,))
            frame.scope = m.logic.both(frame.scope, lost)


def in_ranges(m: Machine, frame: Frame, outer: Decision) -> Decision:
    for open_range in frame.ranges:
        outer = m.logic.both(outer, open_range.decision)
    return outer
