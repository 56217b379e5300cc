"""RADV's hang report: a folder of logs, or with the device-fault extension one text that holds them all."""

import re
from dataclasses import replace
from itertools import zip_longest

from preddbg.formats.dump import Dump
from preddbg.formats.mesa.side_files import SIDE_FILES

TRACE_LOG = "trace.log"
UMR_LOG = "umr_ring.log"

_HEADING = re.compile(r"=====[ \t]+([a-z_]{1,30})(?:\.log)?[ \t]+=====")


def split_report(dump: Dump) -> list[Dump]:
    """Give the parts of a one-file report that are of use, or else the dump as it is."""
    headings = list(_HEADING.finditer(dump.text))
    spans = {
        f"{heading[1]}.log": slice(heading.end(), following.start() if following else None)
        for heading, following in zip_longest(headings, headings[1:])
    }
    if len(spans) < len(headings) or not spans.keys() & {TRACE_LOG, UMR_LOG}:
        return [dump]
    has_trace = TRACE_LOG in spans and " begin" in dump.text[spans[TRACE_LOG]].replace("\t", " ")
    commands = spans[TRACE_LOG if has_trace or UMR_LOG not in spans else UMR_LOG]
    text = "\n" * dump.text.count("\n", 0, commands.start) + dump.text[commands]
    sides = [Dump(name, text=dump.text[spans[name]]) for name in SIDE_FILES if name in spans]
    return [replace(dump, text=text), *sides]
