"""The place where the evidence says that the GPU stopped."""

from preddbg.analysis.causes.explanation import Role
from preddbg.analysis.causes.stop import evidence, headline
from preddbg.analysis.causes.why import explain_stop
from preddbg.analysis.naming.text import Text, say
from preddbg.analysis.rules.report import ERROR, WARNING, Report
from preddbg.capture.clues import ClueKind
from preddbg.trace.stops import Sign, Stop

# A submit can be merely slow, and memory can have been dumped too soon.
_INDIRECT = (ClueKind.OVERDUE, Sign.FENCE)


def check_stops(report: Report) -> None:
    analysis = report.analysis
    for stop in report.trace.stops:
        is_sure = any(mark.source not in _INDIRECT for mark in stop.marks)
        if add := report.entry("GPU-STOPPED", ERROR if is_sure else WARNING, stop.step):
            reasons = evidence(analysis, stop)
            told = [each for each in reasons if each.role in (Role.NOT_DONE, Role.DISAGREES, Role.PAGE_FAULT)]
            add(
                headline(analysis, stop),
                " ",
                explain_stop(analysis, stop).sentence,
                *(say(" ", each.text, ".") for each in told),
                fix=_advice(report, stop),
                related=[step for each in reasons for step in each.steps],
            )


def _advice(report: Report, stop: Stop) -> Text:
    trace = report.trace
    if stop.step == stop.hang_step:
        fixes = (each.text for each in explain_stop(report.analysis, stop).chain if each.role is Role.FIX)
        return next(fixes, say("Mend the hang at ", report.names.step(stop.step), "."))
    if trace.capture.page_fault is not None:
        return say("Keep the memory at the faulting page mapped until the GPU has finished with it.")
    if any(trace.steps.filler(step) is not None for step in stop.obstacles):
        return say("Get the missing packets: run the program with RADV_DEBUG=hang or under preddbg record.")
    if len(stop.suspects) > 1:
        return say("Narrow it down with a trace point or a fence after each draw, as RADV_DEBUG=hang does.")
    if stop.suspects:
        work = report.names.work(stop.suspects[0])
        return say("Look for an endless loop in the shaders of ", work, ", or a bad descriptor or count.")
    if stop.obstacles:
        return say(
            "Attach the memory that ", report.names.actor(stop.step), " waits on, to see what it holds."
        )
    return say(
        "Check the work before it, and that any memory was dumped after the GPU had had time to finish."
    )
