"""Open a D3D11.X script. This module is cheap to import: the C++ parser is loaded on first use."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from preddbg.capture.model import Capture
from preddbg.capture.script import SWITCH_TOPICS, sentences
from preddbg.capture.source import Source
from preddbg.d3d11x.limits import MAX_CHAIN, MAX_CHARACTERS
from preddbg.d3d11x.places import Lines, ManyErrors, ScriptError, one_line
from preddbg.decorations import unquoted
from preddbg.errors import PreddbgError
from preddbg.plain_text import with_line_feeds
from preddbg.pm4.chips import Chip, Generation
from preddbg.progress import Progress, part, unwatched
from preddbg.roomy_stack import with_roomy_stack

_RECURSION_LIMIT = 8 * MAX_CHAIN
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
_GRAPHICS_CODE = re.compile(r"ID3D1[012][A-Z]\w*\s*[(*>]|D3D1[012]X?_[A-Z_]+\s*[,;|)]|vkCmd[A-Z]\w*\s*\(")
_FUNCTION_BODY = re.compile(r"\w\s*\([^;{}]{0,600}+(?<=[)\w\s])\{[^;]{0,600}+;")
_PACKET_MACRO = re.compile(r"PKT3|PM4|PACKET3|\b32[2-3]\d{7}")  # or a header in decimal
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|"[^"\n]*"')


def looks_like_script(text: str) -> bool:
    """Tell C or C++ from a dump or an array of dwords, by content alone."""
    start = with_line_feeds(text[:_SNIFFED_CHARACTERS])
    has_includes = "#include" in start and not _PACKET_MACRO.search(start)
    if not (has_includes or _SIGNS_OF_A_SCRIPT.search(start) or _GRAPHICS_CODE.search(start)):
        return False
    # A dump can quote a call in a marker or a comment, so only real code counts.
    code = _COMMENT_OR_STRING.sub("", start)
    dwords = len(_DWORDS.findall(code))
    if (
        _GRAPHICS_CODE.search(code)
        and ";" in code
        and ("#include" in code or not dwords or _FUNCTION_BODY.search(code))
    ):
        return True  # a shader's bytecode may hold words like packet headers
    is_code = _SIGNS_OF_A_SCRIPT.search(start) or _FUNCTION_BODY.search(code)
    return bool(is_code) and dwords <= 2 * len(_OUR_CALLS.findall(code))


@with_roomy_stack
def compile_script(
    text: str,
    name: str,
    chip: Chip | None = None,
    progress: Progress = unwatched,
    *,
    switches: Mapping[str, str] | None = None,
) -> Capture:
    """Evaluate a script and lower its calls to PM4. `chip` overrides the script's `@chip`.

    `switches` are the values that the user has set. Those that the script does not have are passed over.
    """
    from preddbg.d3d11x.cpp.syntax import TOO_LONG
    from preddbg.d3d11x.lowering.lower import lower
    from preddbg.d3d11x.run import run_script

    source = Source(text.removeprefix("\ufeff"), is_script=True)
    code = source.code
    if len(code) > MAX_CHARACTERS:
        cause = f"The script is longer than {MAX_CHARACTERS:,} characters. Keep the calls that matter."
        raise PreddbgError(cause, file=name)
    lines = Lines(unquoted(code))
    try:
        with _deep_stack():
            outcome = run_script(lines, switches or {}, part(progress, 0, 0.6))
        capture = lower(outcome.program, _checked(chip or outcome.chip, name), part(progress, 0.6, 1))
    except ScriptError as error:
        raise _placed(error, lines, name) from None
    except RecursionError:
        raise PreddbgError(TOO_LONG, file=name) from None
    outcome.program.calls.clear()  # the evaluator's parts hold them in a cycle, which is collected late
    progress(1)
    about = re.match(r"\s*//+ *([^@\n]+)\n", lines.text)
    guessed = (
        *sentences(each for each in outcome.script.premises if each.topic not in SWITCH_TOPICS),
        *capture.report.guessed,
    )
    return replace(
        capture,
        name=name,
        format="script",
        about=one_line(about[1]) if about else "",
        source=source,
        script=outcome.script,
        report=replace(capture.report, guessed=guessed),
    )


@contextmanager
def _deep_stack() -> Iterator[None]:
    """Let the evaluator recurse as deep as the limits allow. Python's own frames take no C stack."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


def _placed(error: ScriptError, lines: Lines, name: str) -> PreddbgError:
    first, *more = (
        PreddbgError(
            one_line(each.cause, 1000),
            file=name,
            line=lines.line(each.offset),
            column=lines.column(each.offset),
        )
        for each in (error.errors if isinstance(error, ManyErrors) else [error])
    )
    first.more = tuple(more)
    return first


def _checked(chip: Chip, name: str) -> Chip:
    if chip.generation is not Generation.GFX7:
        raise PreddbgError(f"A script runs on xbox-one or xbox-one-x, not on {chip.name}.", file=name)
    return chip
