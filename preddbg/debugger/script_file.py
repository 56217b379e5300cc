"""Writes a script's text back in the encoding that its file had. The text holds its own line ends."""

from pathlib import Path

from preddbg.errors import PreddbgError
from preddbg.formats.atomic import write_atomically
from preddbg.formats.text import decode_blocks, encode
from preddbg.plain_text import LINE_END, usual_line_end


def encoded_like(text: str, original: bytes) -> bytes:
    """Encode a text with the byte-order mark and the encoding of the file that it was read from."""
    pieces, codec = decode_blocks([original])
    old = "".join(pieces).removeprefix("\ufeff")
    if "\r" not in text and "\n" not in LINE_END.findall(old):  # as a Python program writes its lines
        text = text.replace("\n", usual_line_end(old))
    return original.removesuffix(encode(old, codec)) + encode(text, codec)


def write_script(text: str, path: Path, origin: Path | None) -> None:
    """Write atomically. `origin` is the file that the text was read from, if there is one."""
    try:
        original = origin.read_bytes() if origin and origin.is_file() else b""
    except OSError as error:
        raise PreddbgError(f"cannot be read: {error.strerror or error}", file=str(origin)) from error
    write_atomically(path, encoded_like(text, original))
