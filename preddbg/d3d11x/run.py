"""Take a script from its text to the list of calls that the CPU makes."""

import re

from preddbg.d3d11x.api import CONTEXT_CALL
from preddbg.d3d11x.comments import Input, attach, find_inputs, takes_inputs
from preddbg.d3d11x.contexts import settle_contexts
from preddbg.d3d11x.cpp.expressions import Expressions
from preddbg.d3d11x.cpp.functions import makes_api_calls
from preddbg.d3d11x.cpp.preprocess import Preprocessor
from preddbg.d3d11x.cpp.syntax import Node, parse, parse_expressions
from preddbg.d3d11x.cpp.values import Cell
from preddbg.d3d11x.interpreter import Interpreter
from preddbg.d3d11x.operations import (
    BufferPredicate,
    ObjectPredicate,
    Program,
    QueryPredicate,
    Simple,
    Transfer,
)
from preddbg.d3d11x.places import Lines, suggestion
from preddbg.d3d11x.progress import paced
from preddbg.d3d11x.unknown_calls import refuse_unknown
from preddbg.pm4.chip_table import find_chip, known_chip
from preddbg.pm4.chips import Chip

_CONSOLES = ("xbox-one", "xbox-one-x")


def run_script(lines: Lines) -> tuple[Program, list[Input]]:
    """Return the calls, and the `@chip` inputs."""
    preprocessor = Preprocessor(_is_true)
    source = preprocessor.run(lines.text)
    inputs = list(find_inputs(preprocessor.comments))
    root = parse(source)
    statements = [node for node in root.walk() if takes_inputs(node)] if inputs else []
    interpreter = Interpreter(
        root, attach(inputs, statements, source.original, lines), lines, preprocessor.expand
    )
    interpreter.has_functions = bool(interpreter.functions.all)
    interpreter.described_names = {word for each in inputs for word in re.findall(r"\w+", each.text)[:1]}
    interpreter.pointer_names = set(re.findall(r"\b(\w++)\s*+(?:->|\.Get\()", source.text))
    interpreter.packs_structs = bool(re.search(r"pragma[ \t(]*pack|pshpack", source.original))
    _run(interpreter, root)
    for each in paced(inputs):
        if each.kind in ("buffer", "view", "query"):
            interpreter.inputs.declare(each)
    program = interpreter.recorder.program
    program.resources = interpreter.objects.resources
    _check_trust(interpreter, program)
    settle_contexts(program, root, {})
    program.assumes |= interpreter.assumes
    for name, defined in preprocessor.guessed.items():
        program.assumes[f"The macro {name} is taken {'to be 1' if defined else 'not to be defined'}."] = None
    for offset, text in paced(preprocessor.left_out):
        if CONTEXT_CALL.search(text):
            program.left_out.append(
                f"The calls under the directive on line {lines.line(offset)} are left out. "
                "If they should run, #define what it tests."
            )
    for name in interpreter.objects.possible_aliases():
        program.assumes[f"Indices of {name} that are written differently are taken to differ."] = None
    return program, [each for each in inputs if each.kind == "chip"]


def _is_true(condition: str, offset: int) -> bool:
    return Expressions().integer(parse_expressions(condition, offset)[-1], "this #if") != 0


def _run(interpreter: Interpreter, root: Node) -> None:
    """Run the loose statements. If they make no calls, run the functions that nothing else calls."""
    program, functions = interpreter.recorder.program, interpreter.functions
    interpreter.execute_all(root.children)
    interpreter.leave_scope()
    busy = []
    if all(call.operation is Simple.NOT_MODELLED for call in program.calls):
        for function in functions.entry_points():
            before = len(program.calls)
            _expose_members(interpreter, function.owner)
            functions.ran.add(function)
            interpreter.invoke(function, [], None, function.node)
            busy += [function.name] * (len(program.calls) > before)
    if len(busy) > 1:
        program.assumes[f"{', '.join(busy)} are taken to run once each, in that order."] = None
    for function in paced(functions.all):
        if function not in functions.ran and makes_api_calls(function):
            if "type" not in function.node.fields and not function.owner:
                raise refuse_unknown(function.name, function.node)  # a macro that opens a block
            program.left_out.append(f"{function.name} is never called, so its calls are left out.")


def _expose_members(interpreter: Interpreter, class_name: str) -> None:
    """Make a class's members visible to its methods, unless the script has given them values."""
    kind = interpreter.types.known(class_name)
    if kind is None:
        return
    instance = Cell("", kind)
    interpreter.apply_defaults(instance)
    constructors = interpreter.functions.special(class_name)
    constructed = {word for each in constructors for word in re.findall(r"\w+", each.node.text)}
    for name in kind.fields or ():
        if name not in interpreter.globals.cells:
            if name in constructed and name in kind.defaults:
                instance.member(name).clear(zeroed=False)
            interpreter.bind(name, instance.member(name))


def _check_trust(interpreter: Interpreter, program: Program) -> None:
    """Refuse what was let through, if it turns out to touch a context or anything that a predicate reads."""
    read = set()
    for call in paced(program.calls):
        match call.operation:
            case (
                BufferPredicate(buffer)
                | QueryPredicate(buffer)
                | ObjectPredicate(buffer)
                | Transfer(source=buffer)
            ):
                read.add(buffer)
    objects = interpreter.objects
    objects.check_stated(read)
    for (node, cell), name in interpreter.trusted.items():
        if cell in objects.issuing or (objects.is_resource(cell) and objects.resource(cell) in read):
            raise refuse_unknown(name, node)
    for resource, error in interpreter.doubted:
        if resource in read:
            raise error


def stated_chip(inputs: list[Input]) -> Chip:
    chips = {}
    for each in inputs:
        chip = known_chip(each.text)
        if chip is None or chip.name not in _CONSOLES:
            hint = suggestion(each.text, _CONSOLES, "Write xbox-one or xbox-one-x.")
            raise each.error(f"`{each.text}` is not a chip that scripts run on. {hint}")
        chips[chip.name] = chip
        if len(chips) > 1:
            raise each.error("An earlier @chip names another console. Keep one.")
    return next(iter(chips.values()), find_chip(_CONSOLES[0]))
