"""Turn bytes into text and back with no loss, and find the marks that say where lines were left out."""

import codecs
import re
from collections.abc import Iterable, Iterator

import webencodings

from preddbg.plain_text import ESCAPED_BYTE, escaped_byte, unescaped_byte

# Lines were left out here. A code fence ends one excerpt, `--` parts grep's matches, and `@@` a diff's.
GAP = re.compile(
    r"\s{0,80}+(?:(?://|/\*|#) ?)?"
    r"(?:[\[(<]?(?:\.{3}|\. \. \.|snip\b|\d{1,9} (?:more \w|\w{1,9} (?:omitted|skipped|removed)))"
    r"|[-.]{1,20} ?[\[(<]?snip|```|~~~|--\s*$|@@ )",
    re.IGNORECASE,
)

_ESCAPING = "preddbg-escape"
_REST_OF_LINE = re.compile(rb"[^\r\n]*")
# The second byte of a Shift-JIS character can be ASCII, such as a backslash, which must not act as one.
_NOT_ASCII = re.compile(rb"[\x81-\x9f\xe0-\xfc][@\[-`{-~\x80-\xfc]|[\x80-\xff]")


def decode_blocks(blocks: Iterable[bytes]) -> tuple[Iterator[str], str]:
    """Decode UTF-8, or what a byte-order mark names, and give that codec. Other bytes become escapes."""
    pieces, encoding = webencodings.iter_decode(blocks, "utf-8", _ESCAPING)
    return iter(pieces), encoding.codec_info.name


def decode(data: bytes) -> str:
    return "".join(decode_blocks([data])[0])


def encode(text: str, codec: str) -> bytes:
    """Undo `decode`, but for the byte-order mark."""
    parts = ESCAPED_BYTE.split(text)
    return b"".join(
        bytes([unescaped_byte(part)]) if index % 2 else part.encode(codec, "replace")
        for index, part in enumerate(parts)
    )


def _escape(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding != "utf-8":
        return "".join(map(escaped_byte, error.object[error.start : error.end])), error.end
    # The rest of the line is in the same other encoding, even where its bytes happen to be valid UTF-8.
    rest = _REST_OF_LINE.match(error.object, error.start)
    assert rest
    return _NOT_ASCII.sub(_escaped, rest[0]).decode(), rest.end()


def _escaped(match: re.Match[bytes]) -> bytes:
    return "".join(map(escaped_byte, match[0])).encode()


codecs.register_error(_ESCAPING, _escape)
