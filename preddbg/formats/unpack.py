"""Turn paths into plain files: look into folders, and undo gzip, xz, zip and tar."""

import gzip
import lzma
import re
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedIOBase, BytesIO
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from preddbg.errors import PreddbgError
from preddbg.formats.limits import (
    MAX_ARCHIVE_DEPTH,
    MAX_DUMP_FILES,
    MAX_FILE_BYTES,
    MAX_UNPACK_RATIO,
    MIB,
    UNPACK_ALLOWANCE_BYTES,
)
from preddbg.plain_text import printable
from preddbg.progress import Progress

# Python reports a damaged gzip as an OSError, and a bad offset in a zip as a ValueError.
ARCHIVE_ERRORS = (
    BadZipFile,
    tarfile.TarError,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    NotImplementedError,
    OSError,
    OverflowError,
    ValueError,
)


@dataclass(frozen=True, slots=True)
class File:
    name: str  # with no folder
    data: BytesIO  # closing it frees the bytes, so a large text is not held twice
    is_member: bool = False  # one of several in a folder or archive, which may hold other things too

    def __post_init__(self) -> None:
        # A name need not be UTF-8, and this one goes into sentences that are printed and saved.
        object.__setattr__(self, "name", printable(self.name))


def unpack(paths: Sequence[Path], progress: Progress, *, look_inside: bool = True) -> list[File]:
    if len(paths) > MAX_DUMP_FILES:
        raise PreddbgError(f"{len(paths):,} files were given; the limit is {MAX_DUMP_FILES:,}")
    unpacker = _Unpacker(progress, look_inside)
    for path in paths:
        try:
            unpacker.add_path(path)
        except OSError as error:
            raise PreddbgError(f"cannot be read: {error.strerror or error}", file=str(path)) from error
    return unpacker.files


def _natural(name: str) -> list[str]:
    """Give a sort key that puts file 2 before file 10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]


def _is_clutter(name: str) -> bool:
    path = PureWindowsPath(name)
    return path.name.startswith(".") or "__MACOSX" in path.parts


def _is_capture(name: str) -> bool:
    return name.lower().endswith(".pdcap")


class _Unpacker:
    """All paths and all levels of packing share one budget, so nesting multiplies nothing."""

    def __init__(self, progress: Progress, look_inside: bool) -> None:
        self.files: list[File] = []
        self._progress = progress
        self._look_inside = look_inside
        self._packed_bytes = 0
        self._unpacked_bytes = 0
        self._member_count = 0

    def add_path(self, path: Path) -> None:
        if not path.is_dir():
            self._add_file(path, is_member=False)
            return
        members = list(islice(path.iterdir(), MAX_DUMP_FILES + 1))
        self._count(len(members), path.name)
        members = [each for each in members if each.is_file() and not each.is_symlink()]
        # A capture that was saved beside its dumps is not one of them.
        members = [each for each in members if not _is_capture(each.name)] or members
        for member in sorted(members, key=lambda each: _natural(each.name)):
            if not _is_clutter(member.name):
                self._add_file(member, is_member=len(members) > 1)

    def _add_file(self, path: Path, is_member: bool) -> None:
        self._check_size(self._packed_bytes + path.stat().st_size, path.name)
        data = BytesIO()
        # Files in debugfs and pipes state no size.
        with path.open("rb") as file:
            while block := file.read(4 * MIB):
                self._packed_bytes += data.write(block)
                self._check_size(self._packed_bytes, path.name)
                self._report()
        self._add(File(path.name, data, is_member), depth=0)

    def _add(self, file: File, depth: int) -> None:
        file.data.seek(0)
        head = file.data.read(512) if self._look_inside else b""
        file.data.seek(0)
        if head.startswith(b"\x1f\x8b\x08"):
            kind, members = "gzip", self._stream(file, gzip.GzipFile(fileobj=file.data))
        elif head.startswith(b"\xfd7zXZ\0"):
            kind, members = "xz", self._stream(file, lzma.LZMAFile(file.data))  # noqa: SIM115
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            kind, members = "zip", self._zip(file)
        elif head[257:262] == b"ustar":
            kind, members = "tar", self._tar(file)
        else:
            self.files.append(file)
            return
        if depth == MAX_ARCHIVE_DEPTH:
            raise PreddbgError(f"archives are nested more than {MAX_ARCHIVE_DEPTH} deep", file=file.name)
        with file.data, _damage_reported(kind, file.name):
            unpacked = sorted(members, key=lambda member: _natural(member[0]))
        unpacked = [member for member in unpacked if not _is_capture(member[0])] or unpacked
        for name, data in unpacked:
            self._add(File(PureWindowsPath(name).name, data, file.is_member or len(unpacked) > 1), depth + 1)

    def _stream(self, file: File, stream: BufferedIOBase) -> Iterator[tuple[str, BytesIO]]:
        with stream:
            yield re.sub(r"\.(gz|xz)$", "", file.name), self._inflate(stream, file.name)

    def _zip(self, file: File) -> Iterator[tuple[str, BytesIO]]:
        with ZipFile(file.data) as archive:
            self._count(len(archive.infolist()), file.name)
            self._check_unpacked(sum(member.file_size for member in archive.infolist()), file.name)
            for member in archive.infolist():
                if member.filename.endswith("/") or _is_clutter(member.filename):
                    continue
                # zipfile cannot bound the output of the other methods.
                if member.flag_bits & 1 or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                    cause = "the zip is encrypted, or not packed with deflate. Unpack it first"
                    raise PreddbgError(cause, file=file.name)
                with archive.open(member) as stream:
                    yield member.filename, self._inflate(stream, file.name)

    def _tar(self, file: File) -> Iterator[tuple[str, BytesIO]]:
        with tarfile.open(fileobj=file.data, mode="r:") as archive:
            for member in archive:
                self._count(1, file.name)
                stream = archive.extractfile(member) if member.isfile() else None
                if stream and not _is_clutter(member.name):
                    yield member.name, self._inflate(stream, file.name)

    def _inflate(self, stream: IO[bytes] | BufferedIOBase, name: str) -> BytesIO:
        data = BytesIO()
        while block := stream.read(MIB):
            self._unpacked_bytes += data.write(block)
            self._check_unpacked(self._unpacked_bytes, name)
            self._report()
        return data

    def _report(self) -> None:
        # The unpacked size is not known ahead, so this only nears the end.
        done_bytes = self._packed_bytes + self._unpacked_bytes
        self._progress(done_bytes / (done_bytes + 50 * MIB))

    def _count(self, members: int, name: str) -> None:
        self._member_count += members
        if self._member_count > MAX_DUMP_FILES:
            raise PreddbgError(f"holds more than the limit of {MAX_DUMP_FILES:,} files", file=name)

    def _check_size(self, size_bytes: int, name: str) -> None:
        if size_bytes > MAX_FILE_BYTES:
            raise PreddbgError(f"the input is larger than the limit of {MAX_FILE_BYTES // MIB} MB", file=name)

    def _check_unpacked(self, size_bytes: int, name: str) -> None:
        self._check_size(size_bytes, name)
        if size_bytes > max(UNPACK_ALLOWANCE_BYTES, MAX_UNPACK_RATIO * self._packed_bytes):
            cause = f"unpacks to over {MAX_UNPACK_RATIO} times its size. If you trust it, unpack it first"
            raise PreddbgError(cause, file=name)


@contextmanager
def _damage_reported(kind: str, name: str) -> Iterator[None]:
    try:
        yield
    except ARCHIVE_ERRORS as error:
        raise PreddbgError(f"the {kind} file is cut short or damaged ({error})", file=name) from error
