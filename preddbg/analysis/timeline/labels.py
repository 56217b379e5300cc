"""The words on the timeline. They have meanings in place of colours, and shorter forms to fall back on."""

from enum import IntEnum, auto
from typing import NamedTuple


class Tone(IntEnum):
    """What a colour means. The first four are numbered as the verdicts are."""

    DRAWN = 0
    SKIPPED = auto()
    UNKNOWN = auto()
    UNREACHED = auto()
    RACE = auto()
    TEXT = auto()
    MUTED = auto()
    RING = auto()
    IB1 = auto()
    IB2 = auto()
    QUERY = auto()
    ERROR = auto()
    WARNING = auto()
    NOTE = auto()
    EDIT = auto()


SHAPES = {
    Tone.DRAWN: "●",
    Tone.SKIPPED: "✕",
    Tone.UNKNOWN: "?",
    Tone.UNREACHED: "⊘",
    Tone.RACE: "⇄",
    Tone.ERROR: "■",
    Tone.WARNING: "▲",
    Tone.NOTE: "◆",
    Tone.EDIT: "✎",
}


class Words(NamedTuple):
    """A part of a label that has one colour."""

    text: str
    tone: Tone = Tone.TEXT


Label = tuple[Words, ...]
Forms = tuple[Label, ...]  # of one label, the longest first. The first that fits is drawn, or else none


def forms(*texts: str, tone: Tone = Tone.TEXT) -> Forms:
    """The forms of a label that has one colour."""
    return tuple((Words(text, tone),) for text in dict.fromkeys(texts) if text)


def text_of(label: Label) -> str:
    return " ".join(words.text for words in label)
