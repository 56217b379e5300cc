"""Copies, fills and writes that a predicate skipped, and whose word a later predicate reads."""

from collections.abc import Iterator

import numpy as np

from preddbg.analysis.causes.evidence import hops
from preddbg.analysis.causes.wording import would_have_written
from preddbg.analysis.rules.report import NOTE, Report
from preddbg.analysis.rules.skippable import skippable
from preddbg.pm4.opcodes import Op
from preddbg.trace.decisions import Word, Write
from preddbg.trace.locations import address_of

_WRITES = (Op.WRITE_DATA, Op.COPY_DATA, Op.DMA_DATA, Op.CP_DMA)


def check_writes(report: Report) -> None:
    trace, names = report.trace, report.names
    # That Direct3D skips a script's copies is documented, and its author has no bit to clear.
    if report.is_script or not trace.memory.journal.skipped:
        return
    said: set[int] = set()
    for write, word, read_step in _missed(report):
        if write.step not in said and (add := report.entry("PRED-ON-WRITE", NOTE, write.step)):
            set_step = trace.predicate(write.step).step
            add(
                would_have_written(names, write, word.location),
                " by the predicate from ",
                names.step(set_step),
                ". The predicate at ",
                names.step(read_step),
                " then reads the old value.",
                fix="If it should happen either way, as a Vulkan copy or fill does, clear its predicate bit.",
                cure=report.cures.set_fields(write.step, predicate=0),
                related=[read_step, set_step],
            )
        said.add(write.step)


def _missed(report: Report) -> Iterator[tuple[Write, Word, int]]:
    """Each skipped write that would have been a word's last, with that word and the predicate's step."""
    gated = set(skippable(report, _WRITES).tolist())
    writes = [write for write in report.trace.memory.journal.skipped if write.step in gated]
    if not writes:
        return
    ticks = np.array([write.tick for write in writes])
    starts = np.array([address_of(write.location) for write in writes])
    ends = starts + [4 * write.size_dwords for write in writes]
    for decision, predicate in report.survey.predicates:
        for word in (hop for each in predicate.words for hop in hops(each)):
            first, past = ticks.searchsorted([word.write.tick + 1 if word.write else 0, word.tick])
            address = address_of(word.location)
            covering = np.flatnonzero((starts[first:past] <= address) & (address < ends[first:past]))
            write = writes[first + covering[-1]] if len(covering) else None
            if write and write.covers(word.location) and _would_change(write, word):
                yield write, word, decision.step


def _would_change(write: Write, word: Word) -> bool:
    return word.value is None or write.constant_at(word.location) != word.value
