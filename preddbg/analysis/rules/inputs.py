"""Slips in a capture file, which would otherwise pass for facts about the frame."""

from preddbg.analysis.rules.report import WARNING, Report
from preddbg.capture.inputs import DrawInput
from preddbg.plain_text import counted, printable
from preddbg.trace.stray_inputs import Input, stray_inputs

_MAX_PATH_CHARACTERS = 200


def check_inputs(report: Report) -> None:
    capture = report.trace.capture
    if not len(report.trace.steps):
        return
    consequence = " So `complete` is not trusted." if capture.inputs.is_distrusted else ""
    for miss in capture.foreign.near_misses:
        if add := report.entry("CAPTURE-KEY", WARNING, 0):
            others = f", here and in {counted(miss.count - 1, 'other place')}" if miss.count > 1 else ""
            add(
                f"The key `{printable(miss.path[:_MAX_PATH_CHARACTERS])}` of capture.json is not one of the "
                f"format's, and is ignored{others}.{consequence}",
                fix=f"If `{miss.meant}` is meant, write that. If the key is your own, give it another name.",
            )
    for entry in stray_inputs(report.trace):
        first_step = min(report.trace.submit_starts[entry.submit], len(report.trace.steps) - 1)
        if add := report.entry("INPUT-STRAY", WARNING, first_step):
            add(
                f"{_described(entry)}, and the capture has no such work, so it is ignored.{consequence}",
                fix="Give the address of the work's packet header, and count `submit`, `element` and `run` "
                "from 0. Only draws pass samples.",
            )


def _described(entry: Input) -> str:
    named = f"the packet at {entry.packet:#x} in submit {entry.submit}"
    if entry.run is not None:
        named = f"run {entry.run} of {named}"
    if not isinstance(entry, DrawInput):
        return f"An entry of `inputs.shader_writes` names {named}"
    if entry.element:
        named = f"element {entry.element} of {named}"
    return f"An entry of `inputs.draws` names {named}"
