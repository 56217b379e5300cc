"""Take a script from its text to the list of calls that the CPU makes."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from preddbg.capture.script import DEFAULT_SWITCH, GIVEN_SWITCH, OFF, ON, Premise, Script, Switch, SwitchKind
from preddbg.d3d11x import api
from preddbg.d3d11x.comments import SETTING, Input, attach, find_inputs, takes_inputs
from preddbg.d3d11x.contexts import other_receivers, settle_contexts
from preddbg.d3d11x.cpp.assembly import install_rules, is_true
from preddbg.d3d11x.cpp.evaluator import Evaluator, ThrownError
from preddbg.d3d11x.cpp.functions import Functions
from preddbg.d3d11x.cpp.invocation import Invoker
from preddbg.d3d11x.cpp.mending import parse_script
from preddbg.d3d11x.cpp.premises import PASSED_OVER, Premises
from preddbg.d3d11x.cpp.preprocess import Expanded, Preprocessor
from preddbg.d3d11x.cpp.reach import Reach
from preddbg.d3d11x.cpp.recovery import Recovery
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Function
from preddbg.d3d11x.entries import Entries
from preddbg.d3d11x.inputs import InputReader
from preddbg.d3d11x.interpreter import Interpreter
from preddbg.d3d11x.objects import Objects
from preddbg.d3d11x.operations import ContextKind, Program, Simple
from preddbg.d3d11x.places import LimitError, Lines, ManyErrors, ScriptError, suggestion
from preddbg.d3d11x.recognition import Recognition
from preddbg.d3d11x.recorder import Recorder
from preddbg.d3d11x.settings import has_switch, setting_number
from preddbg.d3d11x.sites import Sites
from preddbg.d3d11x.stated_switches import checked_settings, settings_in, with_defaults
from preddbg.d3d11x.unknown_calls import UnknownCalls
from preddbg.d3d11x.unknown_effects import UnknownEffects, read_by_predicates
from preddbg.pm4.chip_table import find_chip, known_chip
from preddbg.pm4.chips import Chip
from preddbg.progress import Progress, part, tracked

_CONSOLES = ("xbox-one", "xbox-one-x")
_GPU_CALL = re.compile(rf"(?:\b|(?<=Context_)|(?<=Device_))(?:{'|'.join(api.CONTEXT_CALLS)})\s*\(")
_OTHER_APIS = {
    "Direct3D 12": re.compile(r"\b(?:I|C)?D3DX?12\w+"),
    "Vulkan": re.compile(r"\bvkCmd[A-Z]\w+|\bVkCommandBuffer\b|\bVK_STRUCTURE_TYPE_\w+"),
}
_OUR_APIS = re.compile(r"\b[IC]?D3D1[01](?!On12)\w+|\bSetPredication(?:Buffer|FromQuery)\b")
_USED_AS_POINTER = re.compile(r"\b(\w++)\s*+(?:->|\.Get\(\)\s*(?:->|,)|\.\w*GetAddressOf)")
_IN_ORDER = "Taken to run once each, in this order"
_Subject = TypeVar("_Subject")


@dataclass(frozen=True, slots=True)
class Outcome:
    program: Program
    script: Script
    chip: Chip  # as its `@chip` says


def run_script(lines: Lines, given: Mapping[str, str], progress: Progress) -> Outcome:
    """Run a script with the switches that the user has set. A name that is no switch of it is passed over."""
    preprocessor = _preprocessor(given)
    source = preprocessor.run(lines.text, part(progress, 0, 0.1))
    _refuse_other_apis(source)
    inputs = find_inputs(preprocessor.comments, [])
    if not settings_in(inputs):
        return _Run(lines, preprocessor, source, given=given, progress=part(progress, 0.1, 1)).finish()
    code = " ".join([source.text, *preprocessor.guessed, *(text for _, text in preprocessor.left_out)])
    return _run_with_settings(lines, given, inputs=inputs, code=code, progress=progress)


def _run_with_settings(
    lines: Lines, given: Mapping[str, str], *, inputs: list[Input], code: str, progress: Progress
) -> Outcome:
    """Run a script that has `@set` inputs. `code` is its text without comments, to find their names in."""
    settings = settings_in(inputs)
    # Only a run tells which switches there are, and one can come up only once another is set.
    for _ in range(len(settings) + 1):
        try:
            outcome = _run_with(lines, {**settings, **given}, part(progress, 0.1, 1))
        except ScriptError as error:  # a value that its switch cannot take may be the cause
            try:
                plain = _run_with(lines, given, part(progress, 1, 1))
            except ScriptError:
                raise error from None
            checked_settings(inputs, plain.script.settable, code)
            raise
        used, settings = settings, checked_settings(inputs, outcome.script.settable, code)
        if settings == used:
            break
    unused = (name for name in settings if not has_switch(outcome.script.settable, name))
    outcome.program.left_out += (
        f"This run has no switch {name}, so its @set does nothing." for name in unused
    )
    return replace(outcome, script=with_defaults(outcome.script, settings, given))


def _run_with(lines: Lines, given: Mapping[str, str], progress: Progress) -> Outcome:
    preprocessor = _preprocessor(given)
    source = preprocessor.run(lines.text, part(progress, 0, 0.1))
    return _Run(lines, preprocessor, source, given=given, progress=part(progress, 0.1, 1)).finish()


def tree_of(text: str, given: Mapping[str, str], progress: Progress) -> Node:
    """Parse a script that is known to run, as `run_script` does."""
    preprocessor = _preprocessor(given)
    source = preprocessor.run(text, part(progress, 0, 0.3))
    if settings := settings_in(find_inputs(preprocessor.comments, [])):
        source = _preprocessor({**settings, **given}).run(text, part(progress, 0.3, 0.3))
    return parse_script(source, _GPU_CALL.search, part(progress, 0.3, 1)).root


def _preprocessor(given: Mapping[str, str]) -> Preprocessor:
    return Preprocessor(is_true, {name: setting_number(value) != 0 for name, value in given.items()})


def _refuse_other_apis(source: Expanded) -> None:
    code = re.sub(r'"[^"\n]*"', lambda match: " " * len(match[0]), source.text)
    for name, signs in _OTHER_APIS.items():
        if (sign := signs.search(code)) and len(signs.findall(code)) > len(_OUR_APIS.findall(code)):
            raise ScriptError(
                f"This is {name} code (`{sign[0]}`), and scripts are Direct3D 10, 11 and D3D11.X only. "
                "Open a dump of its command buffers instead.",
                source.origin(sign.start()),
            )


class _Run:
    """One run of one script, from its expanded text on."""

    def __init__(
        self,
        lines: Lines,
        preprocessor: Preprocessor,
        source: Expanded,
        *,
        given: Mapping[str, str],
        progress: Progress,
    ) -> None:
        self._given = given
        self._preprocessor = preprocessor
        self._progress = progress
        self._premises = Premises(lines, lambda: len(self._program.calls))
        errors: list[ScriptError] = []
        self._stated = find_inputs(preprocessor.comments, errors)
        self._root = self._parse(source, errors)
        nodes = list(self._root.walk())
        watched = tracked(nodes, part(progress, 0.3, 0.32))
        statements = [node for node in watched if self._stated and takes_inputs(node)]
        self._attached = attach(self._stated, statements, source.original, lines=lines, errors=errors)
        self._survey(nodes, part(progress, 0.32, 0.4))
        self._assemble(lines, source, part(progress, 0.4, 0.95))
        for error in errors:
            self._recovery.keep(error)

    def _parse(self, source: Expanded, errors: list[ScriptError]) -> Node:
        """`errors` are those found so far, which come out with any syntax errors."""
        try:
            parsed = parse_script(source, _GPU_CALL.search, part(self._progress, 0, 0.3))
        except ManyErrors as found:
            raise ManyErrors([*errors, *found.errors]) from None
        self._unreadable = parsed.passed_over
        return parsed.root

    def _survey(self, nodes: list[Node], progress: Progress) -> None:
        """Learn what the text alone shows."""
        self._functions = Functions(self._root, tracked(nodes, part(progress, 0, 0.25)))
        self._recognition = Recognition(
            tracked(nodes, part(progress, 0.25, 0.5)), self._functions, self._given
        )
        self._reach = Reach(
            nodes,
            self._functions,
            weigh=self._recognition.weigh,
            described=self._attached,
            progress=part(progress, 0.5, 1),
        )

    def _assemble(self, lines: Lines, source: Expanded, progress: Progress) -> None:
        """Join the evaluator to the parts that know Direct3D."""
        functions = self._functions
        reach = self._reach
        recognition = self._recognition
        evaluator = self._evaluator = Evaluator(self._root, self._given, self._premises, progress)
        evaluator.switches.described_names = {
            word
            for each in self._stated
            if each.kind != SETTING
            for word in re.findall(r"\w+", each.text)[:1]
        }
        evaluator.switches.pointer_names = set(_USED_AS_POINTER.findall(source.text))
        self._recovery = Recovery(evaluator, reach)
        self._recovery.install()
        invoker = Invoker(evaluator, functions, reach=reach, recovery=self._recovery)

        self._sites = Sites(evaluator)
        self._objects = Objects(source.text)
        self._inputs = InputReader(evaluator, self._objects, self._preprocessor.expand)
        recorder = Recorder(self._objects, self._inputs, lines, on_call=self._sites.note)
        self._program = recorder.program
        self._unknown_calls = UnknownCalls(
            evaluator,
            recorder,
            recognition=recognition,
            invoker=invoker,
            reach=reach,
            functions=functions,
            given=self._given,
        )
        host = Interpreter(
            evaluator,
            recorder,
            functions=functions,
            recognition=recognition,
            unknown_calls=self._unknown_calls,
            attached=self._attached,
        )
        packs = bool(re.search(r"pragma[ \t(]*pack|pshpack", source.original))
        construction = install_rules(
            evaluator, functions, reach=reach, invoker=invoker, host=host, packs_structs=packs
        )
        self._entries = Entries(evaluator, functions, reach=reach, construction=construction)

    def finish(self) -> Outcome:
        program = self._program
        for offset in self._unreadable:
            self._premises.add_line(PASSED_OVER, offset)
        macros = self._macro_switches()
        entry = self._execute()
        for each in tracked(self._stated, part(self._progress, 0.95, 0.96)):
            if each.kind in ("buffer", "view", "query"):
                self._attempt(self._inputs.declare, each)
        self._attempt(self._objects.check_stated, read_by_predicates(program))
        self._attempt(stated_chip, self._stated)
        program.resources = self._objects.resources
        effects = UnknownEffects(program, self._objects, self._recognition)
        judgement = effects.judge(tracked(self._unknown_calls.all, part(self._progress, 0.96, 1)))
        for error in judgement.errors:
            self._recovery.keep(error)
        self._recovery.finish()
        others = {name: self._premises.line(offset) for name, offset in self._recognition.others.items()}
        contexts = [*settle_contexts(program, self._root, self._given), *other_receivers(others)]
        for name in self._objects.possible_aliases():
            program.assumes[f"Indices of {name} that are written differently are taken to differ."] = None
        premises = (*self._premises.all, *judgement.premises.values(), *map(_premise, contexts))
        script = Script(
            switches=(*macros, *self._evaluator.switches.all.values(), *contexts),
            entry=entry,
            unknown_calls=tuple(judgement.switches.values()),
            premises=premises,
            call_sites=tuple(self._sites.call_sites),
            deferred_orders=tuple(
                call.order
                for call in program.calls
                if call.context and call.context.kind is ContextKind.DEFERRED
            ),
            sites=tuple(self._sites.sites),
            histories=self._sites.histories(),
        )
        return Outcome(program, script, stated_chip(self._stated))

    def _attempt(self, step: Callable[[_Subject], object], subject: _Subject) -> None:
        """Run a step, and go on after its error or exception."""
        try:
            step(subject)
        except (LimitError, ManyErrors):
            raise
        except ScriptError as error:
            self._recovery.keep(error)
        except ThrownError as thrown:
            line = self._premises.line(thrown.node.offset)
            self._program.left_out.append(
                f"The script throws on line {line}, so the calls after that are left out."
            )
        self._evaluator.storage.guard = None

    def _execute(self) -> Switch | None:
        """Run the loose statements. If they make no calls, run the entry functions."""
        evaluator, program = self._evaluator, self._program
        self._attempt(evaluator.execute, self._root)
        evaluator.leave(evaluator.names.globals)
        switch = None
        if all(call.operation is Simple.NOT_MODELLED for call in program.calls):
            entries, switch = self._entries.choose(self._given)
            program.has_entries = True
            self._run_entries(entries, switch)
        for function in self._functions.all if switch is None or switch.given is None else ():
            if function.node not in self._functions.ran and _GPU_CALL.search(function.node["body"].text):
                program.left_out.append(f"{function.title} is never called, so its calls are left out.")
        return switch

    def _run_entries(self, entries: list[Function], switch: Switch | None) -> None:
        busy = [each for each in entries if self._reach.weight(each)]
        if switch and switch.given:
            self._premises.all.append(_premise(switch))
        for function in entries:
            if function.node in self._functions.ran and function.name in self._functions.mentioned:
                continue  # an earlier entry has called it through a pointer
            if len(busy) > 1 and function in busy and not (switch and switch.given):
                self._premises.add(_IN_ORDER, function.title, function.node.offset)
            self._attempt(partial(self._entries.run, entries=entries), function)
            if function in busy[:-1]:
                self._unknown_calls.gap(function)

    def _macro_switches(self) -> list[Switch]:
        """Offer the macros that the script tests and never defines, and note the calls left out."""
        switches = []
        for name, guess in self._preprocessor.guessed.items():
            default = ON if guess.is_defined else OFF
            line = self._premises.line(guess.offset)
            switches.append(Switch(name, SwitchKind.FLAG, line, default, given=self._given.get(name)))
        left_out = [offset for offset, text in self._preprocessor.left_out if _GPU_CALL.search(text)]
        for offset in left_out:
            self._program.left_out.append(
                f"The calls under the directive on line {self._premises.line(offset)} are left out. "
                "If they should run, turn on the macro that it tests."
            )
        self._premises.all += map(_premise, switches)
        return switches


def _premise(switch: Switch) -> Premise:
    topic = DEFAULT_SWITCH if switch.given is None else GIVEN_SWITCH
    return Premise(topic, f"{switch.name} = {switch.value}", switch.line, from_order=0)


def stated_chip(inputs: list[Input]) -> Chip:
    chips = {}
    for each in inputs:
        if each.kind != "chip":
            continue
        chip = known_chip(each.text)
        if chip is None or chip.name not in _CONSOLES:
            hint = suggestion(each.text, _CONSOLES, "Write xbox-one or xbox-one-x.")
            raise each.error(f"`{each.text}` is not a chip that scripts run on. {hint}")
        chips[chip.name] = chip
        if len(chips) > 1:
            raise each.error("An earlier @chip names another console. Keep one.")
    return next(iter(chips.values()), find_chip(_CONSOLES[0]))
