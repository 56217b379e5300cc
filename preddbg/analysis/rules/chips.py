"""Packets that are wrong for their chip or their engine. No firm verdict rests on one."""

import re

from preddbg.analysis.naming.text import say
from preddbg.analysis.rules.report import ERROR, NOTE, WARNING, Report
from preddbg.plain_text import counted
from preddbg.pm4.chips import Generation
from preddbg.pm4.enums import Event
from preddbg.pm4.opcodes import Op
from preddbg.trace.incidents import IncidentKind

_EARLY_RADV = re.compile(r"RADV.*Mesa (1\d|2[0-2]|23\.[01])\.")


def check_forms(report: Report) -> None:
    survey, label = report.survey, report.trace.chip.generation.label.upper()
    for incident in survey.incidents(IncidentKind.WRONG_EVENT):
        if add := report.entry("QUERY-OLD-EVENT", report.on_this_chip(ERROR), incident.step):
            add(
                f"This dumps no counters: on {label} event 0x15 is WAIT_SYNC, not ZPASS_DONE. "
                "Nothing reaches ",
                report.names.memory(incident.location or 0),
                ", so a predicate that waits for it hangs.",
                fix="Use event 0x39, PIXEL_PIPE_STAT_DUMP, or the EVENT_WRITE_ZPASS packet.",
                cure=report.cures.set_fields(add.step, event=Event.PIXEL_PIPE_STAT_DUMP),
            )
    is_gfx6 = report.trace.chip.generation is Generation.GFX6
    for incident in survey.incidents(IncidentKind.WRONG_LAYOUT):
        if add := report.entry("COND-LAYOUT", ERROR, incident.step):
            if is_gfx6:
                add(
                    "COND_EXEC has the GFX7 layout on a GFX6 chip, which reads the zero dword as the count.",
                    fix="Emit 4 dwords: header, address low, address high, count.",
                    cure=report.cures.in_this_chips_layout(add.step),
                )
            else:
                add(
                    f"COND_EXEC has the GFX6 layout on a {label} chip, "
                    "which reads the count from a fifth dword.",
                    fix="Emit 5 dwords: header, address low, address high, 0, count.",
                    cure=report.cures.in_this_chips_layout(add.step),
                )


def check_engines(report: Report) -> None:
    survey, names = report.survey, report.names
    for incident in survey.incidents(IncidentKind.CONSTANT_PACKET):
        if add := report.entry("QUEUE-CONSTANT", WARNING, incident.step):
            add(
                f"{names.packet_name(add.step)} belongs to the constant engine, and this is not its buffer.",
                fix="Submit the constant buffer as its own IB, and not among the draw buffer's packets.",
            )
    for incident in survey.incidents(IncidentKind.IB2_ON_COMPUTE):
        if add := report.entry("IB2-COMPUTE", WARNING, incident.step):
            add(
                "This calls an IB2 on a compute queue, which has no such level on a Radeon.",
                fix="Chain to the buffer and back, or copy its packets in.",
            )
    for incident in survey.incidents(IncidentKind.INDIRECT_DRAW_IN_IB2):
        is_single = report.trace.steps.opcode_column[incident.step] in (
            Op.DRAW_INDIRECT,
            Op.DRAW_INDEX_INDIRECT,
        )
        is_routine = is_single and _EARLY_RADV.search(report.trace.capture.driver)
        if add := report.entry("IB2-INDIRECT-DRAW", NOTE if is_routine else WARNING, incident.step):
            add(
                names.actor(add.step),
                " is an indirect draw in an IB2, which is reported to hang GFX6 and GFX7.",
                fix="Copy the buffer's packets into IB1, or chain to it."
                + (
                    " This release of RADV sends it as a matter of course; 23.2 stopped."
                    if is_routine
                    else ""
                ),
            )


def check_calls(report: Report) -> None:
    survey, names = report.survey, report.names
    for incident in survey.incidents(IncidentKind.NULL_CALL):
        if add := report.entry("IB-NULL", ERROR if incident.size_dwords else WARNING, incident.step):
            outcome = (
                "The GPU faults here." if incident.size_dwords else "The packets that it should run never do."
            )
            add(
                f"This goes to address 0, for {counted(incident.size_dwords, 'dword')}. {outcome}",
                fix="Fill in the target's address and size before the buffer is submitted.",
            )
    for incident in survey.incidents(IncidentKind.GENERATED_IB):
        dispatch = incident.related_step or 0
        if add := report.entry("IB-GENERATED", NOTE, incident.step):
            add(
                names.actor(dispatch),
                " was handed the address of this IB, so the captured packets may not be those that ran.",
                fix=say("State what ", names.actor(dispatch), " writes, or capture the IB after it has run."),
                related=[dispatch],
            )


def check_type0(report: Report) -> None:
    steps = report.trace.steps
    for incident in report.survey.incidents(IncidentKind.TYPE0):
        visit = steps.visit(incident.step)
        has_packet_before = incident.step > visit.first_step and steps.filler(incident.step - 1) is None
        # A paste, or what follows a gap, may start inside a packet.
        severity = (
            WARNING
            if has_packet_before or (visit.size_stated and incident.step == visit.first_step)
            else NOTE
        )
        if add := report.entry("PKT-TYPE0", severity, incident.step):
            before = report.names.actor(incident.step - 1)
            add(
                "This reads as a type-0 header, which drivers for this chip do not send. "
                "It is probably stray data, and may swallow the packets after it.",
                fix=say(
                    "Check the count in the header of ", before, ", and what was written after that packet."
                )
                if has_packet_before
                else "Check where the buffer starts.",
                related=[incident.step - 1] if has_packet_before else [],
            )
