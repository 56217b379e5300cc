"""Run the rules over a stream from tests.streams."""

from dataclasses import replace

from preddbg.analysis.rules.findings import find
from preddbg.analysis.run import Analysis
from preddbg.emulator.run import emulate
from tests import streams as s

SIXTEEN_DBS = replace(s.GFX9, db_count=16, db_mask=0xFFFF)


def check(stream, *memory, **options):
    """Step 0 is the implied call, so `stream[n]` is step n + 1."""
    return find(Analysis(s.run(stream, *memory, **options)))


def check_capture(capture):
    return find(Analysis(emulate(capture)))


def short(findings, *only):
    """As in ["error PRED-NULL 1"]. Without ids to look for, notes are left out."""
    wanted = (each for each in findings if (each.id in only if only else each.severity != "note"))
    return [f"{each.severity} {each.id} {each.step}" for each in wanted]


def faults(stream, *memory, **options):
    return short(check(stream, *memory, **options))


def words_of(findings, id):
    return " ".join(f"{each.message} {each.fix}" for each in findings if each.id == id)


def with_buffer(capture, **changes):
    """The capture with its one buffer changed."""
    (submit,) = capture.submits
    return replace(capture, submits=(replace(submit, buffers=(replace(submit.buffers[0], **changes),)),))


def two_submits(first, second, *memory):
    return replace(s.capture([]), submits=(s.submit(first, *memory), s.submit(second, address=s.IB2)))
