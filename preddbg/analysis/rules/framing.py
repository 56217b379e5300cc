"""Faults in where packets start and end, and the stretches that could not be checked."""

from preddbg.analysis.naming.text import say
from preddbg.analysis.rules.report import ERROR, NOTE, WARNING, Report
from preddbg.capture.model import Level
from preddbg.plain_text import counted
from preddbg.pm4.opcodes import Op
from preddbg.trace.incidents import Incident, IncidentKind
from preddbg.trace.locations import during


def check_framing(report: Report) -> None:
    survey, steps = report.survey, report.trace.steps
    # After a gap or a bad header, the packet boundaries in that buffer are a guess.
    lost_at: dict[int, int] = {}
    for incident in sorted(
        survey.incidents(IncidentKind.GAP, IncidentKind.BAD_HEADER), key=lambda each: each.step
    ):
        lost_at.setdefault(steps.visit(incident.step).index, incident.step)

    def is_sure(step: int) -> bool:
        return lost_at.get(steps.visit(step).index, step) >= step and not _may_be_reused(report, step)

    for incident in survey.incidents(IncidentKind.COND_SPLIT):
        if (
            incident.related_step is not None
            and incident.related_step < len(steps)
            and is_sure(incident.related_step)
        ):
            _split(report, incident.step, incident.related_step)
    for incident in survey.incidents(IncidentKind.COND_PAST_END):
        if is_sure(incident.step) and survey.is_ib(steps.visit(incident.step)):
            _past_end(report, incident)
    for incident in survey.incidents(IncidentKind.TRUNCATED):
        _truncated(report, incident, is_sure(incident.step))
    for incident in survey.incidents(IncidentKind.BAD_HEADER):
        _bad_header(report, incident, is_sure(incident.step))


def _may_be_reused(report: Report, step: int) -> bool:
    """Whether these dwords were read after they ran, so that they may have been overwritten since."""
    trace, stop = report.trace, report.survey.stop_step
    visit, journal = trace.steps.visit(step), trace.memory.journal
    if trace.capture.ring is not None:
        if stop is None:
            return trace.capture.ring.read_pointer is not None
        return step < stop if visit.level is Level.RING else visit.submit < trace.steps.visit(stop).submit
    return journal.latest(trace.steps.location(step), journal.count_before(during(step))) < 0


def _count(report: Report, step: int) -> int:
    packet = report.names.packet(step)
    return (packet and packet.get("exec_count")) or 0


def _split(report: Report, step: int, inside: int) -> None:
    steps, names = report.trace.steps, report.names
    if add := report.entry("COND-SPLIT", ERROR, step):
        before = steps.captured_dwords_between(step, inside)
        covering = before + steps.size_dwords(inside)
        add(
            f"{names.packet_name(step)} skips {counted(_count(report, step), 'dword')}, "
            "which ends inside the ",
            f"{names.packet_name(inside)} at ",
            names.step(inside),
            f"; {covering} would cover it. The rest of that packet would be read as headers.",
            fix=f"Set the count to {covering}" + (f", or to {before} to stop before it." if before else "."),
            cure=report.cures.set_fields(step, exec_count=covering),
            related=[inside],
        )


def _past_end(report: Report, incident: Incident) -> None:
    if add := report.entry("COND-SPLIT", WARNING, incident.step):
        add(
            f"{report.names.packet_name(add.step)} skips {counted(_count(report, add.step), 'dword')}, ",
            f"and its buffer has only {incident.size_dwords:,} more.",
            fix="Keep the range inside one buffer.",
            cure=report.cures.set_fields(add.step, exec_count=incident.size_dwords),
        )


def _truncated(report: Report, incident: Incident, is_sure: bool) -> None:
    steps, step = report.trace.steps, incident.step
    visit = steps.visit(step)
    is_fault = is_sure and visit.size_stated and visit.level is not Level.RING
    if add := report.entry("PKT-TRUNCATED", ERROR if is_fault else NOTE, step):
        add(
            f"{report.names.packet_name(step)} needs {steps.size_dwords(step):,} dwords, ",
            f"and {'its buffer' if is_fault else 'the capture'} has only {incident.size_dwords:,} left.",
            fix="Check the count in its header, and the size in the call of this buffer."
            if is_fault
            else "The capture may just end here. Capture more of the stream to see the rest.",
        )


def _bad_header(report: Report, incident: Incident, is_sure: bool) -> None:
    steps, step = report.trace.steps, incident.step
    visit = steps.visit(step)
    is_first = step == visit.first_step
    dword, passed = steps.dwords(step)[0] or 0, counted(incident.size_dwords, "dword")
    if not is_sure or (is_first and not visit.size_stated):
        if add := report.entry("CAPTURE-GAP", NOTE, step):
            add(
                f"No packet starts here; {passed} passed over. ",
                "The capture may start inside a packet, or the memory may have been reused.",
                fix="Capture the buffer from its start, before it is reused.",
            )
    elif add := report.entry("PKT-BAD-HEADER", ERROR, step):
        before = step - 1
        while steps.visit(before) is not visit and not is_first:
            before -= 1
        add(
            f"{dword:#010x} is not a packet: its type is 1. The next that looks like one is {passed} on.",
            fix="Check the address in the call of this buffer."
            if is_first
            else say("Check the count in the header of ", report.names.actor(before), "."),
            related=[before],
        )


def check_blind_spots(report: Report) -> None:
    survey, names, steps = report.survey, report.names, report.trace.steps
    for incident in survey.incidents(IncidentKind.UNKNOWN_OPCODE):
        if add := report.entry("PKT-UNKNOWN", NOTE, incident.step):
            add(
                f"Opcode {steps.opcode_column[add.step]:#04x} is not known on "
                f"{report.trace.chip.generation.label}, ",
                "so it is stepped over. It may draw, so a query around it cannot be proved invisible.",
                fix="Check that the chip is right. A console's own opcodes need no change.",
            )
    for incident in survey.incidents(IncidentKind.UNREADABLE):
        step = incident.step
        dwords = steps.dwords(step)
        has_holes = None in dwords
        # A cut packet and a short SET_PREDICATION have rules of their own.
        is_short = len(dwords) == steps.size_dwords(step) and steps.opcode_column[step] != Op.SET_PREDICATION
        if (has_holes or is_short) and (add := report.entry("PKT-UNREADABLE", NOTE, step)):
            add(
                f"What this {names.packet_name(step)} does is not known: ",
                "some of its dwords were not captured."
                if has_holes
                else f"{len(dwords)} dwords are too few for it.",
                fix="Attach the buffer's raw dwords." if has_holes else "Check the count in its header.",
            )
    for incident in survey.incidents(IncidentKind.GAP, IncidentKind.MISSING_IB):
        if names.is_overwritten(incident.step) and (
            add := report.entry("IB-OVERWRITTEN", NOTE, incident.step)
        ):
            add(
                f"The {counted(incident.size_dwords, 'dword')} at ",
                names.memory(incident.location or 0),
                " are no packets. The IB was cleared or reused before it was dumped, so it is not what ran.",
                fix="Record the program, or run it with RADV_DEBUG=hang: both copy each IB in time.",
            )
    for incident in survey.incidents(IncidentKind.GAP):
        if not names.is_overwritten(incident.step) and (
            add := report.entry("CAPTURE-GAP", NOTE, incident.step)
        ):
            size = f" ({counted(incident.size_dwords, 'dword')})" if incident.size_dwords else ""
            add(
                f"Part of the stream is missing here{size}, and could not be checked.",
                fix="Capture the stream whole, or attach the buffer's raw dwords.",
            )


def check_limits(report: Report) -> None:
    survey = report.survey
    for incident in survey.incidents(IncidentKind.RING_COND_EXEC)[:1]:
        if add := report.entry("RING-COND-EXEC", NOTE, incident.step):
            add(
                "This COND_EXEC reads a word that was not captured. It is taken to run, "
                "as is each like it in the ring.",
                fix="Nothing: the kernel puts one around each job, and skips the job only after preemption.",
            )
    for incident in survey.incidents(IncidentKind.ELEMENT_LIMIT):
        if add := report.entry("DRAW-LIMIT", NOTE, incident.step):
            listed = len(report.trace.work.at(add.step))
            add(
                f"Only the first {listed:,} draws of this multi-draw are listed. There may be more.",
                fix="If its count lies in memory, attach that word.",
            )
    for incident in survey.incidents(IncidentKind.STEP_LIMIT)[:1]:
        if add := report.entry("RUN-CUT-SHORT", WARNING, incident.step):
            add(
                "The run was cut short here, at its limit of steps or nesting. "
                "Nothing after this was checked.",
                fix="Look for a buffer that is called or looped through far too often, "
                "or check fewer submits at once.",
            )
