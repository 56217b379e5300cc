"""The files of one capture, in a folder or a zip. Nothing outside the capture can be reached."""

import stat
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import IO, Protocol
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from preddbg.capture.foreign import Foreign
from preddbg.errors import PreddbgError
from preddbg.formats.atomic import real_path
from preddbg.formats.limits import (
    MAX_FILE_BYTES,
    MAX_FOREIGN_BYTES,
    MAX_UNPACK_RATIO,
    MIB,
    UNPACK_ALLOWANCE_BYTES,
)
from preddbg.formats.native.manifest import MANIFEST_NAME
from preddbg.progress import Progress

_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


class Files(Protocol):
    """The manifest and the files beside it, by the names that the manifest uses."""

    manifest_name: str

    def size_bytes(self, name: str) -> int: ...

    def read(self, name: str, progress: Progress) -> bytes: ...

    def unread(self, progress: Progress) -> Foreign:
        """The other files that belong to the capture, once all that its manifest lists have been read."""


@contextmanager
def open_files(path: Path) -> Iterator[Files]:
    if path.is_dir():
        yield _Folder(path, MANIFEST_NAME)
    elif path.suffix.lower() == ".json":
        yield _Folder(path.parent, path.name)
    else:
        size_bytes = path.stat().st_size
        if size_bytes > MAX_FILE_BYTES:
            raise PreddbgError(f"the file is larger than the limit of {MAX_FILE_BYTES // MIB} MB")
        with _zip_errors():
            archive = ZipFile(path)
        with archive:
            yield _Archive(archive, size_bytes)


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise PreddbgError(f"the zip is cut short or damaged ({error})") from error


def _read(file: IO[bytes], size_bytes: int, progress: Progress) -> bytes:
    data = BytesIO()
    while data.write(file.read(min(MIB, size_bytes - data.tell()))):
        progress(data.tell() / size_bytes)
    return data.getvalue()


def _parts(name: str) -> tuple[str, ...]:
    # Windows rules on every system, since they take both kinds of slash and know drives.
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts or not path.parts or ":" in name or "\0" in name:
        raise PreddbgError(f"{name!r} is not a file inside the capture, and no other is read")
    return path.parts


def _missing(name: str) -> PreddbgError:
    return PreddbgError(f"{name!r} is missing from the capture")


def _linked(name: str) -> PreddbgError:
    return PreddbgError(f"{name!r} is a link, and a capture reads only files inside itself")


class HeldFiles:
    """Files that were never on a disk."""

    manifest_name = MANIFEST_NAME

    def __init__(self, members: Mapping[str, bytes]) -> None:
        self._members = members

    def size_bytes(self, name: str) -> int:
        return len(self._members[name])

    def read(self, name: str, progress: Progress) -> bytes:
        return self._members[name]

    def unread(self, progress: Progress) -> Foreign:
        return Foreign()


class _Folder:
    def __init__(self, root: Path, manifest_name: str) -> None:
        self._root = real_path(root)
        self.manifest_name = manifest_name

    def size_bytes(self, name: str) -> int:
        return self._find(name).stat().st_size

    def read(self, name: str, progress: Progress) -> bytes:
        with self._find(name).open("rb") as file:
            return _read(file, self.size_bytes(name), progress)

    def unread(self, progress: Progress) -> Foreign:
        """None. A folder may hold anything private, and saving never changes it, so nothing is lost."""
        return Foreign()

    def _find(self, name: str) -> Path:
        path = self._root.joinpath(*_parts(name))
        if not path.is_file():
            raise _missing(name)
        if real_path(path) != path:
            raise _linked(name)
        return path


class _Archive:
    manifest_name = MANIFEST_NAME

    def __init__(self, archive: ZipFile, size_bytes: int) -> None:
        self._archive = archive
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
        if unpacked_bytes > max(UNPACK_ALLOWANCE_BYTES, MAX_UNPACK_RATIO * size_bytes):
            raise PreddbgError(
                f"the zip unpacks to {unpacked_bytes // MIB:,} MB, over {MAX_UNPACK_RATIO} times its size. "
                "If you trust it, unpack it and open the folder"
            )
        self._members = {PureWindowsPath(member.filename).parts: member for member in archive.infolist()}
        self._root = self._find_root()
        self._used: set[ZipInfo] = set()

    def size_bytes(self, name: str) -> int:
        return self._find(name).file_size

    def read(self, name: str, progress: Progress) -> bytes:
        member = self._find(name)
        self._used.add(member)
        return self._unpack(member, name, progress)

    def unread(self, progress: Progress) -> Foreign:
        files: dict[str, bytes] = {}
        left_behind = []
        room_bytes = MAX_FOREIGN_BYTES
        for parts, member in self._members.items():
            # macOS adds its own folder to every zip, with an entry for each of the other files.
            if member in self._used or member.is_dir() or parts[:1] == ("__MACOSX",):
                continue
            name = "/".join(parts[len(self._root) :] if parts[: len(self._root)] == self._root else parts)
            data = None
            if name not in files and member.file_size <= room_bytes:
                with suppress(PreddbgError):
                    _parts(name)
                    data = self._unpack(member, name, progress)
            if data is None:
                left_behind.append(member.filename)
            else:
                files[name] = data
                room_bytes -= len(data)
        return Foreign(files=tuple(files.items()), left_behind=tuple(left_behind))

    def _unpack(self, member: ZipInfo, name: str, progress: Progress) -> bytes:
        _check_readable(member, name)
        with _zip_errors(), self._archive.open(member) as file:
            # Asking for the stated size bounds the work on a member that lies about it.
            data = _read(file, member.file_size, progress)
            if len(data) != member.file_size:
                raise BadZipFile(f"{name!r} is shorter than stated")
        return data

    def _find_root(self) -> tuple[str, ...]:
        if (MANIFEST_NAME,) in self._members:
            return ()
        roots = [parts[:-1] for parts in self._members if parts[-1:] == (MANIFEST_NAME,)]
        if not roots:
            raise _missing(MANIFEST_NAME)
        if len(roots) > 1:
            raise PreddbgError(f"the zip holds {len(roots)} captures. Unpack it and open one of them")
        return roots[0]

    def _find(self, name: str) -> ZipInfo:
        member = self._members.get(self._root + _parts(name))
        if member is None or member.is_dir():
            raise _missing(name)
        return member


def _check_readable(member: ZipInfo, name: str) -> None:
    if stat.S_ISLNK(member.external_attr >> 16):
        raise _linked(name)
    if member.flag_bits & 1:
        raise PreddbgError(f"{name!r} is encrypted. Unpack the zip and open the folder")
    # zipfile cannot bound the output of the other methods.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise PreddbgError(f"{name!r} is not packed with deflate. Unpack the zip and open the folder")
