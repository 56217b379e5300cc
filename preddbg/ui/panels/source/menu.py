"""The debugger's actions in the context menu of a line."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from preddbg.capture.saved import Breakpoint, Trigger
from preddbg.plain_text import printable
from preddbg.ui.panels.source.marks import Marks
from preddbg.ui.panels.source.switches import choices_of, fill_menu, title_of
from preddbg.ui.session import Session

_WINDOW_ACTIONS = ("step_call", "next_draw", "next_turn", "previous_turn", "run")


def line_menu(window: QWidget, session: Session, marks: Marks, line: int) -> QMenu:
    """`line` is as it is on screen."""
    menu = QMenu(window)
    has_packets = marks.has_packets(line)

    def add(title: str, action: Callable[[], object], is_enabled: bool = has_packets) -> None:
        menu.addAction(
            printable(title).replace("&", "&&").replace("|", "\t"), partial(session.attempt, action)
        ).setEnabled(is_enabled)

    add(f"Run to line {line}", partial(marks.run_to, line))
    add("Go to its next run", partial(marks.select_next_run, line))
    verb = "Clear the" if marks.breakpoints(line) else "Set a"
    add(
        f"{verb} breakpoint|F9",
        partial(marks.toggle_breakpoint, line),
        has_packets or bool(marks.breakpoints(line)),
    )
    if line == marks.current_line() and (point := _in_this_turn(session)):
        add(f"Break here when {point.condition}", partial(session.debugger.breakpoints.add, point))
    menu.addSeparator()
    commands = {each.objectName(): each for each in window.actions()}
    menu.addActions([commands[id] for id in _WINDOW_ACTIONS if commands[id].isEnabled()])
    script = session.trace.capture.script
    for switches, verb in ((script.unknown_calls, "does"), (script.switches, "is")):
        for switch in switches:
            if marks.shown_line(switch.line) == line and choices_of(switch):
                menu.addSeparator()
                fill_menu(
                    menu.addMenu(printable(f"{title_of(switch)} {verb}").replace("&", "&&")), session, switch
                )
    return menu


def _in_this_turn(session: Session) -> Breakpoint | None:
    """A breakpoint for the current call, in the current turn of each loop round it that counts."""
    call = session.names.call(session.cursor)
    script = session.trace.capture.script
    tests = [
        f"var.{each.name} == {each.value}"
        for each in (script.iterations(call.order) if call else ())
        if call and isinstance(each.value, int) and 0 <= each.value == script.variable(call.order, each.name)
    ]
    return Breakpoint(Trigger.LINE, line=call.line, condition=" and ".join(tests)) if call and tests else None
