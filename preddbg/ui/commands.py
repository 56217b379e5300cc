"""The window's own rows in the table of actions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from preddbg.capture.saved import Trigger
from preddbg.debugger.debugger import Debugger, Stop
from preddbg.debugger.what_if import WhatIf
from preddbg.ui.actions import Action, Menu
from preddbg.ui.figure.opening import SavedFigures, new_figure
from preddbg.ui.go_to import ask_where
from preddbg.ui.session import Session
from preddbg.ui.theme import Mode

if TYPE_CHECKING:
    from preddbg.ui.window import Window

FILE, EDIT, VIEW, GO, DEBUG, HELP = Menu

# Each is (id, title, key, toolbar label) forwards, then the same backwards, and the debugger's method.
_MOVES: tuple[
    tuple[tuple[str, str, str, str], tuple[str, str, str, str], Callable[[Debugger, bool], Stop]], ...
] = (
    (("run", "Run", "F5", "Run ▸▸"), ("run_back", "Run backwards", "Shift+F5", "◂◂ Run back"), Debugger.run),
    (
        ("step_over", "Step over", "F10", "Step ▸"),
        ("step_over_back", "Step over backwards", "Shift+F10", "◂ Back"),
        Debugger.step_over,
    ),
    (
        ("step_into", "Step into", "F11", "Into ↓"),
        ("step_into_back", "Step into backwards", "Shift+F11", ""),
        Debugger.step_into,
    ),
    (
        ("step_out", "Step out", "Ctrl+F11", "Out ↑"),
        ("step_out_back", "Step out backwards", "Ctrl+Shift+F11", ""),
        Debugger.step_out,
    ),
    (
        ("step_call", "Next call", "F8", ""),
        ("step_call_back", "Previous call", "Shift+F8", ""),
        Debugger.step_call,
    ),
    (
        ("next_draw", "Next draw", "Ctrl+Right", "Draw ▹"),
        ("previous_draw", "Previous draw", "Ctrl+Left", "◃ Draw"),
        Debugger.step_draw,
    ),
)
# The toolbar reads from backwards to forwards. Any other row follows these.
TOOLBAR_GROUPS = (
    ("open",),
    ("run_back", "step_over_back", "step_over", "step_into", "step_out", "run"),
    ("previous_draw", "next_draw"),
)
_TRIGGERS = {
    Trigger.DRAWS: ("Break on every draw", "Ctrl+F9"),
    Trigger.SKIPPED: ("Break on skipped draws", "Shift+F9"),
    Trigger.PREDICATE: ("Break on a change of predicate", ""),
    Trigger.LEVEL: ("Break on a change of level", ""),
    Trigger.FINDING: ("Break on findings", ""),
}


def window_rows(window: Window) -> Iterator[Action]:
    yield from _file_rows(window)
    yield from _edit_rows(window)
    yield from _view_rows(window)
    yield from _go_rows(window)
    yield from _debug_rows(window.session)
    yield Action("keys", "Keys", HELP, window.show_keys, "F1", needs_capture=False)
    yield Action("about", "About preddbg", HELP, window.show_about, needs_capture=False)


def _file_rows(window: Window) -> Iterator[Action]:
    files, session = window.files, window.session
    yield Action("open", "Open…", FILE, files.choose_files, "Ctrl+O", "Open", 10, needs_capture=False)
    yield Action("open_folder", "Open a folder…", FILE, files.choose_folder, "Ctrl+Shift+O", "", 10, False)
    yield Action(
        "reload",
        "Reload",
        FILE,
        files.reload,
        "Ctrl+R",
        group=20,
        enabled=lambda: bool(session.debugger.paths),
    )
    yield Action("attach", "Attach a memory dump…", FILE, session.ask_to_attach, "Ctrl+M", group=20)
    yield Action("report", "What was read…", FILE, window.notice.show_details, group=20)
    yield Action("save", "Save", FILE, files.save, "Ctrl+S", group=30)
    yield Action("save_as", "Save as…", FILE, files.save_as, "Ctrl+Shift+S", group=30)
    yield Action("screenshot", "Screenshot…", FILE, partial(new_figure, window), "F12", "Screenshot", 40)
    yield Action(
        "figures",
        "Saved figures…",
        FILE,
        lambda: SavedFigures(window).open(),
        "Shift+F12",
        group=40,
        enabled=lambda: bool(session.debugger.saved.figures),
    )
    yield Action("quit", "Quit", FILE, window.close, "Ctrl+Q", group=99, needs_capture=False)


def _edit_rows(window: Window) -> Iterator[Action]:
    session = window.session

    def edit(
        id: str, title: str, key: str, do: Callable[[WhatIf], None], can: Callable[[WhatIf], object]
    ) -> Action:
        def run() -> None:
            session.change(lambda: do(session.debugger.what_if))

        return Action(
            id, title, EDIT, run, key, group=10, enabled=lambda: bool(can(session.debugger.what_if))
        )

    yield edit("undo", "Undo what-if", "Ctrl+Z", WhatIf.undo, lambda edits: edits.can_undo)
    yield edit("redo", "Redo what-if", "Ctrl+Y", WhatIf.redo, lambda edits: edits.can_redo)
    yield edit("reset_edits", "Reset all what-ifs", "", WhatIf.reset, len)
    yield Action("paste", "Paste a dump or script", EDIT, window.files.paste, "Ctrl+V", "", 20, False)


def _view_rows(window: Window) -> Iterator[Action]:
    for dock in window.workspace.docks:
        title = dock.entry.title
        yield Action(
            f"show_{title.lower().replace(' ', '_')}", title, VIEW, dock.take_focus, dock.entry.key, group=10
        )
    for mode in Mode:
        title, is_on = f"{mode.capitalize()} theme", partial(window.uses_theme, mode)
        yield Action(
            f"theme_{mode}", title, VIEW, partial(window.set_theme, mode), "", "", 80, False, checked=is_on
        )
    yield Action("chip", "Choose the chip", EDIT, window.chip_box.showMenu, "Ctrl+K", group=10)
    yield Action("reset_layout", "Reset the layout", VIEW, window.reset_layout, group=90)


def _go_rows(window: Window) -> Iterator[Action]:
    session, box = window.session, window.filter_box
    yield Action("go_to", "Go to…", GO, lambda: ask_where(window, session.debugger), "Ctrl+G", group=20)
    yield Action("find", "Filter", GO, box.take_focus, "Ctrl+F", group=20)
    yield Action("find_next", "Next match", GO, box.find_match, "F3", group=20)
    yield Action("find_previous", "Previous match", GO, partial(box.find_match, True), "Shift+F3", group=20)
    yield Action(
        "back",
        "Back",
        GO,
        lambda: session.debugger.go_back(),
        "Alt+Left",
        group=10,
        enabled=lambda: session.debugger.can_go_back,
    )
    yield Action(
        "forward",
        "Forward",
        GO,
        lambda: session.debugger.go_forward(),
        "Alt+Right",
        group=10,
        enabled=lambda: session.debugger.can_go_forward,
    )


def _debug_rows(session: Session) -> Iterator[Action]:
    def move(method: Callable[[Debugger, bool], Stop], backwards: bool) -> None:
        session.say(method(session.debugger, backwards).reason)

    for *pair, method in _MOVES:
        for backwards, (id, title, key, label) in enumerate(pair):
            callback = partial(move, method, bool(backwards))
            yield Action(id, title, DEBUG, callback, key, label, group=10 + backwards)
    yield Action(
        "breakpoint",
        "Toggle breakpoint",
        DEBUG,
        lambda: session.debugger.breakpoints.toggle_step(),
        "F9",
        group=20,
    )
    for trigger, (title, key) in _TRIGGERS.items():
        yield _trigger_row(session, trigger, title, key)
    yield Action(
        "clear_breakpoints",
        "Remove all breakpoints",
        DEBUG,
        lambda: session.debugger.breakpoints.clear(),
        "Ctrl+Shift+F9",
        group=20,
        enabled=lambda: len(session.debugger.breakpoints) > 0,
    )


def _trigger_row(session: Session, trigger: Trigger, title: str, key: str) -> Action:
    return Action(
        f"break_on_{trigger}",
        title,
        DEBUG,
        lambda: session.debugger.breakpoints.toggle(trigger),
        key,
        group=20,
        checked=lambda: session.is_open and session.debugger.breakpoints.has(trigger),
    )
