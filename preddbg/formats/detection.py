"""Tell the format of each dump or script, and hand it to its reader."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from preddbg.capture.memory import ADDRESS_MASK
from preddbg.capture.model import Capture
from preddbg.capture.source import Source
from preddbg.d3d11x.limits import MAX_CHARACTERS
from preddbg.errors import PreddbgError
from preddbg.formats.annotated import reader as annotated_reader
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump, file_dump, text_dump
from preddbg.formats.hex.reader import first_line_with_dwords
from preddbg.formats.kernel_log import overdue_fences
from preddbg.formats.mesa.report import TRACE_LOG, UMR_LOG, split_report
from preddbg.formats.mesa.side_files import SIDE_FILES
from preddbg.formats.native.manifest import MANIFEST_NAME
from preddbg.formats.options import NATIVE, SCRIPT, ReadOptions
from preddbg.formats.readers import READERS, SIDE_FILE_READER, Reader
from preddbg.formats.refusals import known_other, refuse_diff
from preddbg.formats.unpack import File, unpack
from preddbg.plain_text import counted, with_line_feeds
from preddbg.pm4.chip_table import named_over
from preddbg.progress import Progress, part

_BY_NAME = {reader.name: reader for reader in READERS}
_BINARY_NAMES = {reader.name for reader in READERS if reader.is_binary}
_PIECE_CHARACTERS = 1 << 18
_ARROW_CALL = re.compile(r"\w->\w{1,80}\(")
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|"[^"\n]*"')


def read_dump_files(paths: Sequence[Path], name: str, options: ReadOptions, progress: Progress) -> Capture:
    files = _wanted(unpack(_with_side_files(paths), part(progress, 0, 0.1)), name)
    reading = part(progress, 0.4, 1)
    return _finished(_read(_dumps(files, options, part(progress, 0.1, 0.4)), name, options, reading), reading)


def read_paste(text: str, name: str, options: ReadOptions, progress: Progress) -> Capture:
    if options.format == NATIVE or options.format in _BINARY_NAMES:
        raise PreddbgError(f"text cannot be read in the format {options.format}")
    dump = text_dump(name, _pieces(text, part(progress, 0, 0.3)))
    reading = part(progress, 0.3, 1)
    return _finished(_read([dump], name, options, reading), reading)


def _finished(read: Capture | Callable[[], Capture], progress: Progress) -> Capture:
    """Putting a dump's capture together copies its text, and so waits until the reader's copy is freed."""
    progress(1)  # guessing the chip is one piece of work, so it gets a slice of its own
    capture = read if isinstance(read, Capture) else read()
    progress(1)
    return capture


def _pieces(text: str, progress: Progress) -> Iterator[str]:
    for start in range(0, len(text), _PIECE_CHARACTERS):
        progress(start / len(text))
        yield text[start : start + _PIECE_CHARACTERS]


def _with_side_files(paths: Sequence[Path]) -> list[Path]:
    """Add the files that lie beside the trace.log of a hang report."""
    beside = [path.with_name(name) for path in paths if path.name == TRACE_LOG for name in SIDE_FILES]
    return [*paths, *(path for path in beside if path not in paths and path.is_file())]


def _wanted(files: list[File], name: str) -> list[File]:
    """Leave out the files of a hang report that hold nothing of use, or something private."""
    if not files:
        raise PreddbgError("holds no files", file=name)
    if any(file.name == MANIFEST_NAME for file in files):
        raise PreddbgError(
            "holds a capture, which is read only from a folder or a plain zip. Unpack it first"
        )
    sizes = {file.name: len(file.data.getvalue()) for file in files if file.is_member}
    if TRACE_LOG not in sizes:
        return files
    commands = TRACE_LOG if sizes[TRACE_LOG] or UMR_LOG not in sizes else UMR_LOG
    return [file for file in files if not file.is_member or file.name in (commands, *SIDE_FILES)]


def _dumps(files: list[File], options: ReadOptions, progress: Progress) -> list[Dump]:
    if options.format in _BINARY_NAMES:
        return [Dump(file.name, file.data.getvalue(), is_member=file.is_member) for file in files]
    shares = (part(progress, index / len(files), (index + 1) / len(files)) for index in range(len(files)))
    return [file_dump(file, share) for file, share in zip(files, shares, strict=True)]


def _read(
    dumps: list[Dump], name: str, options: ReadOptions, progress: Progress
) -> Capture | Callable[[], Capture]:
    if options.format in (None, "hex") and len(dumps) == 1 and annotated_reader.detects(dumps[0]):
        capture = annotated_reader.read(dumps[0])
        return replace(capture, chip=named_over(options.chip, capture.chip)) if options.chip else capture
    builder = CaptureBuilder(None if options.base is None else options.base & ADDRESS_MASK, options.keep_log)
    if options.format != SCRIPT:
        dumps = [each for dump in dumps for each in split_report(dump)]
    dumps = _without_kernel_logs(dumps, builder)
    unread = []
    groups: dict[Reader, list[Dump]] = {reader: [] for reader in (*READERS, SIDE_FILE_READER)}
    for dump in dumps:
        progress(0)
        reader = _reader_for(dump, options.format)
        if len(dumps) > 1 and annotated_reader.detects(dump):
            if not dump.is_member:
                raise dump.error("annotated hex is opened alone, not with other files")
        elif _is_script(dump, reader, options.format) or (options.drafts and _is_broken_script(dump, reader)):
            if len(dumps) == 1:
                return _script(dump, options, progress)
            if not dump.is_member:
                raise dump.error("a script is opened alone, not with other files")
        elif reader and not (dump.is_member and reader.is_fallback and _fails(reader, dump)):
            refuse_diff(dump)
            builder.missing += _other_formats(dump, reader)
            groups[reader].append(replace(dump, is_forced=options.format is not None))
            continue
        elif not dump.is_member and dump.name not in SIDE_FILES:
            raise dump.error(known_other(dump) or f"this is not text, as the format {options.format} is")
        if dump.name not in SIDE_FILES:
            unread.append(dump.name)
    # The names of a folder's other files are as private as the log around a dump.
    if options.keep_log:
        builder.missing += (f"{each} holds no packets that can be read, and is left out." for each in unread)
    elif unread:
        builder.missing.append(f"Left out: {counted(len(unread), 'file')} with no packets that can be read.")
    ordered = [(reader, group) for reader, group in groups.items() if group]
    if not ordered or (len(dumps) > 1 and ordered[0][0] is SIDE_FILE_READER):
        raise PreddbgError("none of the files in it holds PM4 packets in a known format")
    done = 0
    for reader, group in ordered:
        shares = (part(progress, at / len(dumps), (at + 1) / len(dumps)) for at in range(done, len(dumps)))
        reader.read(
            [replace(dump, progress=share) for dump, share in zip(group, shares, strict=False)], builder
        )
        done += len(group)
    if builder.base is not None:
        builder.guessed.append(
            "The base address is not used, since every buffer is a ring or has an address."
        )
    return partial(builder.capture, name, ordered[0][0].name, options.chip)


def _without_kernel_logs(dumps: list[Dump], builder: CaptureBuilder) -> list[Dump]:
    """Take the timeouts from every text, and leave out a log that only came with a ring for their sake."""
    kept = []
    for dump in dumps:
        fences = overdue_fences(dump.text)
        builder.overdue_fences += fences
        if not fences or _holds_packets(dump):
            kept.append(dump)
        elif len(dumps) > 1 and (line := first_line_with_dwords(dump)):
            builder.missing.append(
                f"Left out: hex that holds no packets, from line {line:,} of a kernel log."
            )
    return kept or dumps


def _holds_packets(dump: Dump) -> bool:
    """Tell whether a log has a dump in it, of a known kind or as hex."""
    if any(each.detects(dump) for each in READERS if not each.is_fallback):
        return True
    return not _fails(_BY_NAME["hex"], dump)


def _other_formats(dump: Dump, chosen: Reader) -> list[str]:
    """Say which formats a text holds besides the one that is read. Those before it were not found."""
    later = READERS[READERS.index(chosen) + 1 :] if chosen in READERS else ()
    return [
        f"{dump.name} also holds {reader.name} text, which is left out. Open it in that format to read it."
        for reader in later
        if not (reader.is_fallback or reader.is_binary) and reader.detects(dump)
    ]


def _script(dump: Dump, options: ReadOptions, progress: Progress) -> Capture:
    from preddbg.d3d11x.script import compile_script

    try:
        return compile_script(dump.original, dump.name, options.chip, progress)
    except PreddbgError:
        if not options.drafts or len(with_line_feeds(dump.original)) > MAX_CHARACTERS:
            raise
    return replace(compile_script("", dump.name, options.chip), source=Source("", True, draft=dump.original))


def _reader_for(dump: Dump, format_name: str | None) -> Reader | None:
    if dump.name in SIDE_FILES:
        return SIDE_FILE_READER if SIDE_FILE_READER.detects(dump) else None
    if format_name is not None:
        reader = _BY_NAME.get(format_name)
        return reader if reader and (dump.data if reader.is_binary else dump.text) else None
    specific = (reader for reader in (*READERS, SIDE_FILE_READER) if not reader.is_fallback)
    if reader := next((reader for reader in specific if reader.detects(dump)), None):
        return reader
    if known_other(dump):
        return None
    return next(reader for reader in READERS if reader.is_fallback and reader.detects(dump))


def _is_script(dump: Dump, reader: Reader | None, format_name: str | None) -> bool:
    if format_name is not None or not (dump.text and reader):
        return format_name == SCRIPT and not dump.data
    from preddbg.d3d11x.script import looks_like_script

    if not reader.is_fallback and (len(dump.original) > MAX_CHARACTERS or not _is_only_quoted(dump, reader)):
        return False
    return looks_like_script(dump.original) or (reader.is_fallback and looks_like_script(dump.text))


def _is_only_quoted(dump: Dump, reader: Reader) -> bool:
    """Tell whether all that looks like the reader's format lies in C++ comments and strings."""
    return not reader.detects(replace(dump, text=_COMMENT_OR_STRING.sub("", dump.text)))


def _is_broken_script(dump: Dump, reader: Reader | None) -> bool:
    """C++ with no whole call in it, and no dwords either."""
    if not (reader and reader.is_fallback and 0 < len(dump.text) <= MAX_CHARACTERS):
        return False
    return bool(dump.name.lower().endswith(".cpp") or _ARROW_CALL.search(dump.text)) and _fails(reader, dump)


def _fails(reader: Reader, dump: Dump) -> bool:
    try:
        reader.read([dump], CaptureBuilder())
    except PreddbgError:
        return True
    return False
