"""The C preprocessor's share: comments, conditionals and macros, with every place kept."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count

from preddbg.d3d11x.limits import MAX_CHARACTERS, MAX_MACRO_DEPTH
from preddbg.d3d11x.places import ScriptError, one_line, suggestion
from preddbg.progress import Progress, part

# What `Draw...` and a bare `...` become, so that they parse.
ELLIPSIS = "__ellipsis__"

_TOKENS_PER_REPORT = 1024
_PIECES_PER_REPORT = 16
_LONGEST_PIECE = 1024  # characters, so that long text with no macros reports progress too
STRING = (
    r"""R"(?P<fence>\w{0,16})\((?s:.*?)(?:\)(?P=fence)"|\Z)|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
)
NUMBER = r"\d(?:'?\w)*+"
_COMMENTS = re.compile(
    rf"(?P<comment>//(?:\\\n|[^\n])*+|/\*(?s:.*?)(?:\*/|\Z))|{STRING}|{NUMBER}|(?:[LuU]|u8)(?=R\")|\w++"
)
_TOKENS = re.compile(
    rf"{STRING}|{NUMBER}|(?P<name>[^\W\d]\w*+)(?P<dots>[ ]?(?:\.\.\.|…);?)?"
    r"|(?P<gap>\.\.\.|…)|(?P<mark>[(),])"
)
_DIRECTIVE = re.compile(r"^[ \t]*+#[ \t]*+(\w*)((?:\\\n|[^\n])*+)", re.MULTILINE)
_DEFINE = re.compile(r"\s*([^\W\d]\w*)(?:\(([^)]*)\))?(.*)", re.DOTALL)
_OPENING = re.compile(r"\s*\(")
_LINE_END = re.compile(r" *(?:\n|\Z)")
_IN_LIST = re.compile(r" *[,)>]| *[&\w]+ *[,)]")
_ARGUMENT_END = re.compile(r"\s*[,)>]")
# What a web page or a chat adds to a paste, code fences included. U+10FEA0 is the undecoded byte 0xA0.
_ODD_SPACE = re.compile(r"[^\S\n ]|[\u200b-\u200d\u2060\ufeff\x1a\U0010fea0]|^```[\w+]*$", re.MULTILINE)
_SAL = re.compile(
    r"_(?:In|Out|Inout|Outptr|COM_Outptr|Use_decl)_(?:[a-z_]*_)?|__(?:in|out|inout|deref)(?:_\w+)?"
)
# Macros that only decorate a declaration, and whose definitions nobody pastes.
_DECORATION = re.compile(
    r"(?:[A-Z0-9_]+_)?(?:API|(?:DLL)?EXPORT|(?:FORCE|NO)?INLINE|RESTRICT|NODISCARD)|IN|OUT"
)
_BEFORE_NAME = re.compile(r"\s+[^\W\d]")
_RECORD = re.compile(r"\s*(struct|class)\b")
_ON_XBOX = re.compile(
    r"(?!.*(?:360|SERIES|NOT?_|DISABLE|DEBUG))\w*(?:XBOX_?ONE|XB1|DURANGO|(?:PLATFORM|TARGET)_XBOX|D3D11X?|DX11)"
)
# Direct3D 10's queries and buffers are those of Direct3D 11 under other names.
_DIRECT3D_10 = re.compile(r"C?D3D10_(?:QUERY|MAP_|BOX|BUFFER_DESC|SUBRESOURCE_DATA|USAGE_|BIND_)\w*")
_HARMLESS = ("include", "pragma", "line", "warning", "import", "using", "")
_CONDITIONALS = ("if", "ifdef", "ifndef", "elif", "else", "endif")

# Integer types become the ones that the grammar knows, or `(UINT)-1` would parse as a subtraction.
_PREDEFINED = {
    **dict.fromkeys(("UINT", "UINT32", "DWORD", "ULONG"), "uint32_t"),
    **dict.fromkeys(("INT", "INT32", "LONG", "BOOL", "HRESULT"), "int32_t"),
    **dict.fromkeys(("UINT64", "ULONGLONG", "DWORD64", "SIZE_T", "UINT_PTR"), "uint64_t"),
    **dict.fromkeys(("INT64", "LONGLONG"), "int64_t"),
    **dict.fromkeys(("UINT16", "USHORT", "WORD"), "uint16_t"),
    **dict.fromkeys(("UINT8", "BYTE"), "uint8_t"),
    "FLOAT": "float",
    "__int64": "long long",
    **dict.fromkeys(("_XBOX_ONE", "_DURANGO", "_TITLE", "_WIN32", "_WIN64"), "1"),
    "__cplusplus": "201703L",
    "_MSC_VER": "1916",
    "_XDK_VER": "0x7FFFFFFF",  # later than any that a script tests for
    "FIELD_OFFSET": "offsetof",
    "STDMETHODIMP": "int32_t",
    "__try": "try",
    "__finally": "catch (int) {}",
    **dict.fromkeys(("THIS", "THIS_"), ""),
    **dict.fromkeys(("WINAPI", "CALLBACK", "APIENTRY", "STDMETHODCALLTYPE", "XM_CALLCONV"), ""),
    **dict.fromkeys(("FORCEINLINE", "__forceinline", "__restrict", "__cdecl", "__stdcall"), ""),
}


@dataclass(frozen=True, slots=True)
class Macro:
    body: str
    parameters: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Comment:
    offset: int
    text: str


@dataclass(slots=True)
class Expanded:
    """Text for the parser, and the way back from it to the script."""

    original: str
    text: str = ""
    # For each piece of `text`: where it starts, and the range of `original` that it stands for.
    starts: list[int] = field(default_factory=list)
    origins: list[tuple[int, int, bool]] = field(default_factory=list)  # start, end, copied unchanged
    earlier: "Expanded | None" = None  # if this is an edit of another text, `origins` point into that

    def origin(self, offset: int) -> int:
        piece = bisect_right(self.starts, offset) - 1
        start, _, copied = self.origins[piece]
        place = start + offset - self.starts[piece] if copied else start
        return self.earlier.origin(place) if self.earlier else place

    def origin_end(self, end: int) -> int:
        last = max(end - 1, 0)
        piece = max(bisect_right(self.starts, last) - 1, 0)
        start, stop, copied = self.origins[piece]
        place = start + last - self.starts[piece] + 1 if copied else stop
        return self.earlier.origin_end(place) if self.earlier else place

    def edited(self, edits: Iterable[tuple[int, int, str]]) -> "Expanded":
        """Replace ranges of the text, which must not overlap."""
        result = Expanded(self.original, earlier=self)
        pieces = []
        size = position = 0
        for start, end, new in [
            *sorted(edits, key=lambda edit: edit[:2]),
            (len(self.text), len(self.text), ""),
        ]:
            for piece, origin in (
                (self.text[position:start], (position, start, True)),
                (new, (start, end, False)),
            ):
                result.starts.append(size)
                result.origins.append(origin)
                pieces.append(piece)
                size += len(piece)
            position = end
        result.text = "".join(pieces)
        return result


@dataclass(frozen=True, slots=True)
class Guess:
    """What a macro is taken to be when the script tests it and does not define it."""

    is_defined: bool
    offset: int


@dataclass(slots=True)
class _Group:
    offset: int
    active: bool
    settled: bool  # no later branch can be taken


def blank_comments(text: str, progress: Progress) -> tuple[str, list[Comment]]:
    """Return the text with spaces in place of its comments, and the comments."""
    comments = []
    tokens = count()

    def blank(match: re.Match[str]) -> str:
        if next(tokens) % _TOKENS_PER_REPORT == 0:
            progress(match.start() / len(text))
        if match["comment"] is None:
            return match[0]
        comments.append(Comment(match.start(), match[0]))
        return " " * len(match[0])

    return _COMMENTS.sub(blank, _ODD_SPACE.sub(lambda match: " " * len(match[0]), text)), comments


class Preprocessor:
    """Expands one script. `given` holds the user's word on macros that it tests and never defines."""

    def __init__(self, is_true: Callable[[str, int], bool], given: Mapping[str, bool]) -> None:
        self.comments: list[Comment] = []
        self.guessed: dict[str, Guess] = {}  # the names that the script tests and never defines
        self.left_out: list[tuple[int, str]] = []  # text that a conditional drops, with its place
        self._is_true = is_true
        self._given = given
        self._macros = {name: Macro(body) for name, body in _PREDEFINED.items()}
        self._macros["STDMETHODIMP_"] = Macro("type", ("type",))
        self._macros["__except"] = Macro("catch (int)", ("filter",))
        self._mentioned: set[str] = set()
        self._groups: list[_Group] = []
        self._work = 0

    def run(self, text: str, progress: Progress) -> Expanded:
        code, comments = blank_comments(text, part(progress, 0, 0.3))
        if comments and comments[-1].text.startswith("/*") and not comments[-1].text.endswith("*/"):
            raise ScriptError("This comment never ends. Close it with */.", comments[-1].offset)
        comments.reverse()
        result = Expanded(code)
        pieces: list[str] = []
        size = position = 0
        for directive in [*_DIRECTIVE.finditer(code), None]:
            end = directive.start() if directive else len(code)
            active = self._active
            for piece, start, stop in self._pieces(code[position:end], position, ()) if active else ():
                if len(pieces) % _PIECES_PER_REPORT == 0:
                    progress(0.3 + 0.7 * start / (len(code) + 1))
                result.starts.append(size)
                copied = len(piece) == stop - start and code.startswith(piece, start)
                result.origins.append((start, stop, copied))
                pieces.append(piece)
                size += len(piece)
            if not active and self.guessed:
                self.left_out.append((position, code[position:end]))
            while comments and comments[-1].offset < end:
                comment = comments.pop()
                if active:
                    self.comments.append(comment)
            if directive:
                self._directive(directive[1], directive[2].replace("\\\n", " "), directive.start(1))
                position = directive.end()
        if self._groups:
            raise ScriptError("This #if is never closed. Add #endif.", self._groups[-1].offset)
        result.text = "".join(pieces)
        return result

    def expand(self, text: str, offset: int, busy: tuple[str, ...] = ()) -> str:
        """Expand the macros in text that stands at one place of the script."""
        if len(busy) > MAX_MACRO_DEPTH:
            raise ScriptError(f"Macros nest more than {MAX_MACRO_DEPTH} deep here. Simplify them.", offset)
        self._work += len(text) + 8
        if self._work > MAX_CHARACTERS:
            raise ScriptError(
                f"Macros expand to more than {MAX_CHARACTERS:,} characters. Simplify them.", offset
            )
        try:
            return "".join(piece for piece, _, _ in self._pieces(text, offset, busy))
        except ScriptError as error:
            raise ScriptError(error.cause, offset) from None

    @property
    def _active(self) -> bool:
        return not self._groups or self._groups[-1].active

    def _directive(self, name: str, rest: str, offset: int) -> None:
        if name in _CONDITIONALS:
            self._conditional(name, rest, offset)
        elif not self._active or name in _HARMLESS:
            return
        elif name in ("define", "undef"):
            match = _DEFINE.match(rest)
            if not match:
                raise ScriptError(f"#{name} needs a name.", offset)
            self._mentioned.add(match[1])
            self.guessed.pop(match[1], None)
            self._macros.pop(match[1], None)
            if name == "define":
                listed = None if match[2] is None else tuple(re.findall(r"\w+|\.\.\.", match[2]))
                self._macros[match[1]] = Macro(match[3].strip(), listed)
        elif name == "error":
            if self.guessed:
                return  # the build defines what it asks for
            raise ScriptError(f"#error {one_line(rest)}. Define what the #if above it tests.", offset)
        else:
            hint = suggestion(name, ("define", "undef", *_CONDITIONALS, *_HARMLESS), "Remove it.")
            raise ScriptError(f"#{name} is not a preprocessor directive. {hint}", offset)

    def _conditional(self, name: str, rest: str, offset: int) -> None:
        if name.startswith("if"):
            self._groups.append(_Group(offset, active=False, settled=not self._active))
        elif not self._groups:
            raise ScriptError(f"#{name} has no #if. Paste the #if too, or remove this line.", offset)
        group = self._groups[-1]
        if name == "endif":
            self._groups.pop()
            return
        condition = {"ifdef": f"defined {rest}", "ifndef": f"!defined {rest}", "else": "1"}.get(name, rest)
        group.active = not group.settled and self._holds(condition, offset)
        group.settled |= group.active

    def _holds(self, condition: str, offset: int) -> bool:
        def value(name: str) -> str:
            if name not in self._macros and name not in self._mentioned:
                guess = self.guessed.setdefault(name, Guess(bool(_ON_XBOX.fullmatch(name)), offset))
                return str(int(self._given.get(name, guess.is_defined)))
            return str(int(name in self._macros))

        condition = re.sub(r"\b__has_\w+\s*\([^)]*\)", "0", condition)
        condition = re.sub(
            r"\bdefined\b\s*+(?:\(\s*+(\w+)\s*\)|(\w+))", lambda m: value(m[1] or m[2]), condition
        )
        condition = re.sub(
            r"\b(?!(?:true|false|TRUE|FALSE)\b)([^\W\d]\w*)(?:\s*\([^()]*\))?",
            lambda m: value(m[1]),
            self.expand(condition, offset),
        )
        return self._is_true(condition, offset)

    def _pieces(self, text: str, base: int, busy: tuple[str, ...]) -> Iterator[tuple[str, int, int]]:
        """Cut text into unchanged and replaced pieces, each with the range that it stands for."""
        copied = position = 0
        while match := _TOKENS.search(text, position):
            replacement, position = self._replace(text, match, base, busy)
            if replacement is not None:
                yield text[copied : match.start()], base + copied, base + match.start()
                yield f" {replacement} ", base + match.start(), base + position
                copied = position
            elif position - copied > _LONGEST_PIECE:
                yield text[copied:position], base + copied, base + position
                copied = position
        yield text[copied:], base + copied, base + len(text)

    def _replace(
        self, text: str, match: re.Match[str], base: int, busy: tuple[str, ...]
    ) -> tuple[str | None, int]:
        name, end, offset = match["name"], match.end(), base + match.start()
        if match["gap"]:
            if text.endswith(
                (")", ">", "class", "typename", "&", "sizeof"), 0, match.start()
            ) and not _LINE_END.match(text, end):
                return "", end  # of a parameter pack
            return (ELLIPSIS if _ARGUMENT_END.match(text, end) else f"{ELLIPSIS}();"), end
        if name is None or name in busy:
            return None, end
        if match["dots"] and not match["dots"].endswith(";") and _IN_LIST.match(text, end):
            return name, end  # a parameter pack
        if match["dots"] and name[0].isupper():
            return f"{name}({ELLIPSIS});", end
        end = match.end("name")
        opening = _OPENING.match(text, end)
        macro = self._macros.get(name)
        if macro is None and _DIRECT3D_10.fullmatch(name):
            return name.replace("D3D10", "D3D11"), end
        if macro is None:
            return _without_decoration(text, name, end, offset)
        if macro.parameters is None:
            target = self._macros.get(macro.body)
            if not (opening and target and target.parameters is not None):
                return self.expand(macro.body, offset, (*busy, name)), end
            macro = target  # an alias of a macro that takes arguments
        if not opening:
            return None, end
        arguments, end = _arguments(text, opening.end(), offset)
        return self.expand(self._substitute(name, macro, arguments, offset, busy), offset, (*busy, name)), end

    def _substitute(
        self, name: str, macro: Macro, arguments: list[str], offset: int, busy: tuple[str, ...]
    ) -> str:
        parameters = list(macro.parameters or ())
        if parameters[-1:] == ["..."]:
            parameters[-1] = "__VA_ARGS__"
            arguments[len(parameters) - 1 :] = [",".join(arguments[len(parameters) - 1 :])]
        if len(arguments) != len(parameters) and (parameters or arguments != [""]):
            raise ScriptError(f"The macro {name} takes {len(parameters)} arguments.", offset)
        given = dict(zip(parameters, arguments, strict=False))

        def fill(match: re.Match[str]) -> str:
            if match["word"] not in given:
                return match[0]
            argument = given[match["word"]]
            if match["before"] == "#":
                return '"' + re.sub(r'["\\\n]', " ", argument) + '"'
            expanded = self.expand(argument, offset, (*busy, ""))
            return (match["before"] or "") + (argument if match["before"] or match["after"] else expanded)

        body = re.sub(
            rf"{STRING}|(?:(?P<before>##?) *+)?(?P<word>\w+)(?=(?P<after> *+##))?", fill, macro.body
        )
        return "".join(part.strip() for part in re.sub(r", *## *(?=\))", "", body).split("##"))


def _without_decoration(text: str, name: str, end: int, offset: int) -> tuple[str | None, int]:
    """Replace a name that ends at `end` if it is an annotation, which the grammar would not know."""
    if _DECORATION.fullmatch(name) and _BEFORE_NAME.match(text, end):
        return "", end
    if not (_SAL.fullmatch(name) or name in ("__declspec", "__pragma", "_Pragma")):
        return None, end
    opening = _OPENING.match(text, end)
    arguments, end = _arguments(text, opening.end(), offset) if opening else ([""], end)
    if arguments[0].startswith("align") and (record := _RECORD.match(text, end)):
        return f"{record[1]} alignas(16)", record.end()  # any alignment makes the size unknown
    return "alignas(16)" if arguments[0].startswith("align") else "", end


def _arguments(text: str, position: int, offset: int) -> tuple[list[str], int]:
    """Split a macro's arguments, which start at `position`. Also return where they end."""
    arguments = []
    depth = 0
    for match in _TOKENS.finditer(text, position):
        mark = match["mark"]
        if mark in (",", ")") and depth == 0:
            arguments.append(text[position : match.start()].strip())
            position = match.end()
            if mark == ")":
                return arguments, position
        depth += (mark == "(") - (mark == ")")
    raise ScriptError("This macro's arguments are never closed. Add ).", offset)
