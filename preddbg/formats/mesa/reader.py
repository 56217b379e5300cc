"""Mesa's IB text: AMD_DEBUG=ib, ddebug, RADV's trace.log and dumpibs, and ac_ib_parser."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from preddbg.capture.clues import Clue, ClueKind
from preddbg.capture.model import Buffer, Queue, Submit
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.mesa.sections import BANNER, FIRST_WORDS, HEADER_TEXT, Piece, Section, SectionReader
from preddbg.formats.mesa.side_files import read_device
from preddbg.formats.words import Words
from preddbg.plain_text import counted

_HEADER_LINE = re.compile(rf"^[ \t]*+[0-9a-fA-F]{{8}}[ \t]++(?:{HEADER_TEXT})(?: \d)?[ \t]*$", re.MULTILINE)
_OLD_HEADER_LINE = re.compile(r"^(?:SET|DRAW|EVENT)_[A-Z0-9_]{2,40}(?:\(predicate\))?:\n +\S", re.MULTILINE)
_SAMPLE_CHARS = 1 << 20
_QUEUES = {"GFX": Queue.GFX, "COMPUTE": Queue.COMPUTE}


@dataclass(slots=True)
class _Submission:
    first: Section
    last: Section
    fragment: bool
    pieces: list[Piece] = field(default_factory=list)
    names: dict[Words, str] = field(default_factory=dict)

    def add(self, section: Section) -> None:
        self.last = section
        self.pieces += section.pieces
        self.names |= {piece.words: section.name for piece in section.pieces}


def detects(dump: Dump) -> bool:
    start = dump.text[:_SAMPLE_CHARS]
    has_banner = any(banner[2] == "begin" for banner in BANNER.finditer(dump.text))
    return has_banner or any(each.search(start) for each in (_HEADER_LINE, _OLD_HEADER_LINE, FIRST_WORDS))


def read(dumps: Sequence[Dump], builder: CaptureBuilder) -> None:
    reader = SectionReader(builder)
    for dump in dumps:
        dump = builder.quote(dump, FIRST_WORDS)
        reader.read(dump)
        read_device(dump.text[:_SAMPLE_CHARS], builder.device)
    sections = [section for section in reader.sections if section.pieces]
    others = sorted({section.engine or section.name for section in reader.sections if not section.is_pm4})
    if not sections:
        raise dumps[0].error(_why_empty(dumps[0], others))
    is_hang = any("Trace ID:" in dump.text[:_SAMPLE_CHARS] for dump in dumps)
    submissions = _submissions(_without_inlined_preambles(sections), is_hang)
    size_dwords = sum(len(piece.words) for each in submissions for piece in each.pieces)
    for submission in submissions:
        _add(builder, submission)
    builder.driver = _driver(sections[0], is_hang)
    builder.read.append(
        f"Mesa IB text: {counted(size_dwords, 'dword')} in {counted(len(submissions), 'submit')}."
    )
    if builder.stopped_at and is_hang:
        builder.clues.append(Clue(ClueKind.HANG_REPORT, builder.stopped_at.submit))
    if not builder.stopped_at and any(section.trace_points for section in sections):
        # Mesa marks every point as missed when its trace buffer was never written, or was lost in a reset.
        builder.clues[:] = [clue for clue in builder.clues if clue.kind is not ClueKind.TRACE_MISSED]
        builder.read.append(
            "None of its trace points is marked as the last one reached, so they do not show a stop."
        )
    if others:
        builder.missing.append(f"The {', '.join(others[:4])} buffers are not PM4, and are left out.")
    if reader.stray_lines:
        builder.missing.append(
            f"Left out: {counted(reader.stray_lines, 'dword')} whose packet header is missing."
        )


def _why_empty(dump: Dump, others: list[str]) -> str:
    if others:
        return f"holds only {', '.join(others[:4])} buffers, which are not PM4"
    if _OLD_HEADER_LINE.search(dump.text[:_SAMPLE_CHARS]) or " <- " in dump.text:
        return (
            "this is Mesa text without the column of raw dwords, which cannot be read yet. "
            "Mesa 17.3 and later print that column"
        )
    return "this Mesa dump holds no packets"


def _driver(section: Section, is_hang: bool) -> str:
    if is_hang or _radv_rank(section) is not None:
        return "RADV"
    return "radeonsi" if section.in_ddebug or section.first_dword is not None else "Mesa"


def _is_init_config(section: Section) -> bool:
    return section.name.startswith("IB2: Init")


def _is_slice(section: Section) -> bool:
    """ddebug heads a slice IB, or in newer releases by its engine if the IB has not been flushed."""
    is_part = section.in_ddebug or bool(section.first_dword)
    return section.name == "IB" or (section.name in _QUEUES and is_part)


def _radv_rank(section: Section) -> int | None:
    """Give the place of a RADV buffer in its submission."""
    for rank, start in enumerate(("preamble ib", "main ib", "postamble ib")):
        if section.name.lower().startswith(start):
            return rank
    return None


def _without_inlined_preambles(sections: list[Section]) -> list[Section]:
    """Drop ddebug's copy of a preamble that the IB itself holds. It marks the start of that IB."""
    kept = []
    for index, section in enumerate(sections):
        following = sections[index + 1 : index + 3]
        if _is_init_config(section) and following and _is_slice(following[0]):
            following[0].first_dword = following[0].first_dword or 0
            copy = section.pieces[0].words.values.tobytes()
            if any(copy in each.pieces[0].words.values.tobytes() for each in following):
                continue
        kept.append(section)
    return kept


def _submissions(sections: list[Section], is_hang: bool) -> list[_Submission]:
    submissions: list[_Submission] = []
    gang: dict[Queue | None, _Submission] = {}  # one RADV submission, which may run on several engines
    for previous, section in pairwise([Section(), *sections]):
        if not _is_same_gang(previous, section):
            gang = {}
        current = gang.get(_queue(section), submissions[-1] if submissions else None)
        if current and _continues(current, section):
            _join(current, section)
            gang[_queue(section)] = current
            continue
        starts_submit = (
            section.first_dword == 0 or _radv_rank(section) == 0 or _is_init_config(section)
        ) and not (section.after_gap or section.pieces[0].after_gap)
        follows_unseen = section.in_ddebug or _is_slice(section) if current is None else _ends_unseen(current)
        submissions.append(_Submission(section, section, is_hang or not starts_submit or follows_unseen))
        submissions[-1].add(section)
        gang[_queue(section)] = submissions[-1]
    return submissions


def _is_same_gang(previous: Section, section: Section) -> bool:
    before, rank = _radv_rank(previous), _radv_rank(section)
    return before is not None and rank is not None and rank >= before and not section.after_gap


def _ends_unseen(submission: _Submission) -> bool:
    # ddebug prints the buffer list when it flushes, so a last slice without one was not the IB's last.
    last = submission.last
    return last.is_cut or (_is_slice(last) and last.mapped is None)


def _continues(current: _Submission, section: Section) -> bool:
    last = current.last
    if _queue(last) != _queue(section) and None not in (_queue(last), _queue(section)):
        return False
    if not section.has_banner or (_is_init_config(last) and _is_slice(section)):
        return last.is_cut or _is_init_config(last)
    if _is_slice(section) and (_is_slice(last) or last.name == section.name or not last.has_banner):
        restarts = section.trace_points[:1] <= last.trace_points[-1:] and bool(section.trace_points)
        return section.first_dword != 0 and last.mapped is None and not restarts
    before, rank = _radv_rank(last), _radv_rank(section)
    if before is None or rank is None:
        return False
    is_later_chunk = bool(re.search(r"\(chunk [1-9]", section.name))
    return rank > before or (rank == before and (is_later_chunk or _radv_rank(current.first) == 0))


def _join(current: _Submission, section: Section) -> None:
    """Add a section to a submit. Slices that touch become one buffer, so that offsets are the IB's."""
    last, first = current.last, section.pieces[0]
    slices = _is_slice(section) and not _is_init_config(last)
    first.after_gap |= not _touches(last, section) if slices else last.is_cut or section.after_gap
    tail = current.pieces[-1]
    if slices and not first.after_gap and tail.level is first.level:
        offset = len(tail.words)
        tail.words.values += first.words.values
        tail.words.lines += first.words.lines
        tail.words.labels += ((offset + at, kind, text) for at, kind, text in first.words.labels)
        tail.words.clues += ((offset + at, kind) for at, kind in first.words.clues)
        tail.is_cut = first.is_cut
        del section.pieces[0]
    current.add(section)


def _touches(before: Section, after: Section) -> bool:
    if before.trace_points and after.trace_points:
        return after.trace_points[0] == before.trace_points[-1] + 1 and not before.is_cut
    if before.end_dword is not None and after.first_dword is not None:
        return before.end_dword == after.first_dword
    return not (before.is_cut or after.after_gap)


def _queue(section: Section) -> Queue | None:
    return _QUEUES.get(section.engine or section.name)


def _add(builder: CaptureBuilder, submission: _Submission) -> None:
    buffers: list[Buffer] = []
    regions = []
    first = submission.first
    # ac_ib_parser and pastes can show a buffer of any level.
    is_submitted = _driver(first, is_hang=False) != "Mesa" or _is_slice(first)
    for piece in submission.pieces:
        if piece.call:
            builder.grow(piece.words, piece.call.size_dwords if piece.is_cut else 0)
        regions.append(builder.place(piece.words))
        if piece.call is None:
            buffers.append(
                Buffer(
                    regions[-1].address,
                    len(piece.words),
                    piece.level,
                    name=submission.names[piece.words],
                    level_known=is_submitted and not piece.after_gap,
                    size_stated=not piece.is_cut,
                    after_gap=piece.after_gap and bool(buffers),
                )
            )
    queue = _queue(first) or _queue(submission.last)
    mapped = submission.last.mapped
    builder.submits.append(
        Submit(
            tuple(buffers),
            tuple(regions),
            queue or Queue.GFX,
            queue_known=queue is not None,
            fragment=submission.fragment,
            mapped=tuple(mapped) if mapped else None,
        )
    )
