"""Open a D3D11.X script. This module is cheap to import: the C++ parser is loaded on first use."""

import re
from collections.abc import Callable
from dataclasses import replace

from preddbg.capture.model import Capture
from preddbg.capture.source import Source
from preddbg.d3d11x.limits import MAX_CHARACTERS
from preddbg.d3d11x.places import Lines, ScriptError, one_line
from preddbg.d3d11x.progress import pulse, watched
from preddbg.decorations import unquoted
from preddbg.errors import PreddbgError
from preddbg.plain_text import with_line_feeds
from preddbg.pm4.chips import Chip, Generation
from preddbg.progress import part

_SNIFFED_CHARACTERS = 200_000
_SIGNS_OF_A_SCRIPT = re.compile(
    r"""
      (?:->|[\w)\]]\.)\s*[A-Z]\w{2,80}\s*\([^;{}"]{0,600}+(?<=\));     # a method call
    | (?:->|\.|^)[ \t]*(?:Draw|Dispatch|SetPredic|WriteQuery)\w{0,40}[ \t]*(?:\(|\.\.\.)
    | (?://|/\*)[ \t]*@(?:chip|buffer|samples|writes)\b
    | \bID3D11DeviceContext | \bD3D11X_\w
    """,
    re.MULTILINE | re.VERBOSE,
)
_DWORDS = re.compile(r"(?i)\b(?:0x)?c0[0-9a-f]{6}(?:u|\b)")  # most type-3 headers
_OUR_CALLS = re.compile(r"(?:->|\.)\s*(?:SetPredication|WriteQuery|Draw|Dispatch)\w{0,40}\s*\(")


def looks_like_script(text: str) -> bool:
    """Tell C++ that calls Direct3D from a dump or an array of dwords, by content alone."""
    text = text[:_SNIFFED_CHARACTERS]
    if not _SIGNS_OF_A_SCRIPT.search(text):
        return False
    # A dump can quote a call in a marker or a comment, so with packet headers about, count only real code.
    code = re.sub(r'//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|"[^"\n]*"', "", text)
    return len(_DWORDS.findall(code)) <= 2 * len(_OUR_CALLS.findall(code))


def compile_script(
    text: str, name: str, chip: Chip | None = None, progress: Callable[[float], None] | None = None
) -> Capture:
    """Evaluate a script and lower its calls to PM4. `chip` overrides the script's `@chip`.

    `progress` gets 0 to 1 every few milliseconds, and may raise to cancel.
    """
    from preddbg.d3d11x.cpp.syntax import TOO_DEEP
    from preddbg.d3d11x.lowering.lower import lower
    from preddbg.d3d11x.run import run_script, stated_chip

    if len(text) > MAX_CHARACTERS:
        cause = f"The script is longer than {MAX_CHARACTERS:,} characters. Keep the calls that matter."
        raise PreddbgError(cause, file=name)
    text = with_line_feeds(text.removeprefix("\ufeff"))
    lines = Lines(unquoted(text))
    try:
        with watched(progress):
            program, inputs = run_script(lines)
            stated = stated_chip(inputs)
            capture = lower(program, _checked(chip or stated, name), part(pulse, 0.6, 1))
    except ScriptError as error:
        line, column = lines.line(error.offset), lines.column(error.offset)
        raise PreddbgError(one_line(error.cause, 1000), file=name, line=line, column=column) from None
    except RecursionError:
        raise PreddbgError(TOO_DEEP.replace(" here", ""), file=name) from None
    about = re.match(r"\s*//+ *([^@\n]+)\n", lines.text)
    source = Source(text, is_script=True)
    return replace(
        capture, name=name, format="script", about=one_line(about[1]) if about else "", source=source
    )


def _checked(chip: Chip, name: str) -> Chip:
    if chip.generation is not Generation.GFX7:
        raise PreddbgError(f"A script runs on xbox-one or xbox-one-x, not on {chip.name}.", file=name)
    return chip
