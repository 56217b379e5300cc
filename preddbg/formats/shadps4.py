"""The buffers that shadPS4's "Dump cmd" writes: raw dwords, with the queue and order in the file's name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from preddbg.capture.memory import Region
from preddbg.capture.model import Buffer, Queue, Submit
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.raw import stream_of
from preddbg.formats.streams import lay_out
from preddbg.plain_text import counted

_NAME = re.compile(r"(?<![a-z])(dcb|ccb|acb)_(\d{1,9})_(\d{1,9})")
_TIME = re.compile(r"\d{4}-\d\d-\d\d.\d\d-\d\d-\d\d")
_QUEUES = {"ccb": Queue.CONSTANT, "acb": Queue.COMPUTE, "dcb": Queue.GFX}  # in the order shown
_MARKER = re.compile(rb"\x10.[\xc0-\xff][\x01-\x03\x0e]\x00\x75\x68", re.DOTALL)  # a NOP and 0x6875....
_SAMPLE_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class _File:
    dump: Dump
    queue: Queue
    submit: int
    number: int  # within its submit; for a compute buffer, its queue
    time: str = ""


def detects(dump: Dump) -> bool:
    return not dump.text and bool(_NAME.search(dump.name) or _MARKER.search(dump.data, 0, _SAMPLE_BYTES))


def read(dumps: Sequence[Dump], builder: CaptureBuilder) -> None:
    files = [_file(dump, number) for number, dump in enumerate(dumps) if dump.data]
    if not files:
        raise dumps[0].error("the file is empty")
    if _names_give_order(files):
        files.sort(key=lambda file: (file.submit, list(_QUEUES.values()).index(file.queue), file.number))
        _add_by_number(builder, files)
    else:
        _add_by_time(builder, sorted(files, key=lambda file: (file.time, file.submit, file.number)))
    builder.device.name = builder.device.name or "ps4"
    builder.driver = "shadPS4"
    builder.read.append(f"shadPS4: {counted(len(files), 'command buffer')}.")
    builder.guessed.append("In Pro mode there are 16 DBs: choose the chip ps4-pro.")


def _names_give_order(files: list[_File]) -> bool:
    """shadPS4 sets its submit number back to 0 at each frame, and at every buffer but a submit's first.

    So a name with two numbers above 0 is none of its own: someone has numbered the files in order.
    """
    drawing = [file for file in files if file.queue is not Queue.COMPUTE]
    if len({(file.queue, file.submit, file.number) for file in drawing}) < len(drawing):
        return False
    is_renamed = any(file.submit and file.number for file in drawing)
    is_unnamed = not any(_NAME.search(file.dump.name) for file in files)
    return is_renamed or is_unnamed or not any(file.number for file in drawing)


def _add_by_number(builder: CaptureBuilder, files: list[_File]) -> None:
    last_submit: dict[Queue, int] = {}
    for (submit, queue, _), group in groupby(files, key=_submit_key):
        own = list(group)
        follows = last_submit.get(queue) == submit - 1 and own[0].number == 0 and queue is not Queue.COMPUTE
        _add(builder, own, fragment=not follows)
        last_submit[queue] = submit
    if len(files) > 1:
        builder.guessed.append("Files with consecutive numbers are taken to run with nothing between them.")


def _add_by_time(builder: CaptureBuilder, files: list[_File]) -> None:
    """The time in a name is when the user dumped that buffer, so it does not show that none lies between."""
    for file in files:
        _add(builder, [file], fragment=True)
    if len(files) > 1:
        builder.guessed.append(
            "The numbers in these names give no order. The files are shown in the order of their times, "
            "with a gap before each. To join them, rename them dcb_0_0.bin, dcb_1_0.bin and so on."
        )


def _file(dump: Dump, number: int) -> _File:
    if match := _NAME.search(dump.name):
        return _File(
            dump,
            _QUEUES[match[1]],
            int(match[2]),
            int(match[3]),
            time[0] if (time := _TIME.search(dump.name)) else "",
        )
    return _File(dump, Queue.GFX, 0, number)


def _submit_key(file: _File) -> tuple[int, Queue, int]:
    return file.submit, file.queue, file.number if file.queue is Queue.COMPUTE else 0


def _add(builder: CaptureBuilder, files: list[_File], fragment: bool) -> None:
    buffers: list[Buffer] = []
    regions: list[Region] = []
    for index, file in enumerate(files):
        after_gap = index > 0 and file.number != files[index - 1].number + 1
        stream = replace(stream_of(file.dump, builder), after_gap=after_gap)
        own, memory = lay_out(builder, stream, stream.start)
        buffers += (replace(buffer, level_known=True) for buffer in own)
        regions += memory
    named = bool(_NAME.search(files[0].dump.name))
    _, queue, ring = _submit_key(files[0])
    builder.submits.append(Submit(tuple(buffers), tuple(regions), queue, named, fragment, ring=ring))
