"""Numbers and addresses as people type them, for every option, box, filter and capture file."""

import re

from preddbg.errors import PreddbgError
from preddbg.plain_text import printable

_HEX = re.compile(r"(?:0x)?[\da-f]+", re.ASCII | re.IGNORECASE)
_DECIMAL = re.compile(r"\d{1,30}", re.ASCII)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3}){1,9}", re.ASCII)
_MAX_CHARACTERS_SHOWN = 40


def parse_number(text: str) -> int:
    """Read a count or a value: decimal, as in "120" or "1,200", or hex with 0x."""
    digits = _ungrouped(text)
    if digits[:2].lower() == "0x" and _HEX.fullmatch(digits):
        return int(digits, 16)
    if _DECIMAL.fullmatch(digits) or _THOUSANDS.fullmatch(digits):
        return int(digits.replace(",", ""))
    raise PreddbgError(f"{quoted(text)} is not a whole number from 0 up, such as 120 or 0x78")


def parse_hex(text: str) -> int:
    """Read an address or a dword, which every dump prints in hex, with or without 0x."""
    digits = _ungrouped(text)
    if not _HEX.fullmatch(digits) or (number := int(digits, 16)) >> 64:
        raise PreddbgError(f"{quoted(text)} is not a hex number of up to 64 bits, such as 0x1000")
    return number


def parse_counts(text: str, db_count: int) -> int | list[int]:
    """Read a total, or a count for each DB. "1,200" is a total unless there are two DBs."""
    parts = re.split(r"\s*[,/]\s*|\s+", text.strip())
    if len(parts) == 1 or (len(parts) != db_count and _THOUSANDS.fullmatch(text.strip())):
        return parse_number(text)
    return [parse_number(part) for part in parts]


def quoted(text: str) -> str:
    return f"'{printable(text.strip()[:_MAX_CHARACTERS_SHOWN])}'"


def _ungrouped(text: str) -> str:
    """Drop what groups digits in WinDbg (`), C++ (') and Python or Rust (_)."""
    return text.strip().replace("`", "").replace("'", "").replace("_", "")
