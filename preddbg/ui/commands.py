"""The rows in the table of actions that work the files, the cursor and the breakpoints."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtWidgets import QWidget

from preddbg.capture.saved import Trigger
from preddbg.debugger.debugger import Debugger, Stop
from preddbg.debugger.what_if import WhatIf
from preddbg.ui.actions import Action, Menu
from preddbg.ui.chip_box import ChipBox
from preddbg.ui.dialogs import DetachDialog
from preddbg.ui.files import Files
from preddbg.ui.filter_box import FilterBox
from preddbg.ui.go_to import ask_where
from preddbg.ui.notice import Notice
from preddbg.ui.session import Session
from preddbg.ui.workspace import Workspace

FILE, EDIT, VIEW, GO, DEBUG, HELP = Menu

_Move = tuple[str, str, str]  # id, title and key

# Each is a move forwards, the same backwards, and the debugger's method.
_MOVES: tuple[tuple[_Move, _Move, Callable[[Debugger, bool], Stop]], ...] = (
    (("run", "Run", "F5"), ("run_back", "Run backwards", "Shift+F5"), Debugger.run),
    (
        ("step_over", "Step over", "F10"),
        ("step_over_back", "Step over backwards", "Shift+F10"),
        Debugger.step_over,
    ),
    (
        ("step_into", "Step into", "F11"),
        ("step_into_back", "Step into backwards", "Shift+F11"),
        Debugger.step_into,
    ),
    (
        ("step_out", "Step out", "Ctrl+F11"),
        ("step_out_back", "Step out backwards", "Ctrl+Shift+F11"),
        Debugger.step_out,
    ),
    (("step_call", "Next call", "F8"), ("step_call_back", "Previous call", "Shift+F8"), Debugger.step_call),
    (
        ("next_draw", "Next draw", "Ctrl+Right"),
        ("previous_draw", "Previous draw", "Ctrl+Left"),
        Debugger.step_draw,
    ),
    (
        ("next_skipped", "Next skipped draw", "F6"),
        ("previous_skipped", "Previous skipped draw", "Shift+F6"),
        Debugger.step_skipped,
    ),
)
_TRIGGERS = {
    Trigger.DRAWS: ("Break on every draw", "Ctrl+F9"),
    Trigger.SKIPPED: ("Break on skipped draws", "Shift+F9"),
    Trigger.PREDICATE: ("Break on a change of predicate", ""),
    Trigger.LEVEL: ("Break on a change of level", ""),
    Trigger.FINDING: ("Break on findings", ""),
}


def file_rows(session: Session, files: Files, notice: Notice) -> Iterator[Action]:
    yield Action("open", "Open…", FILE, files.choose_files, "Ctrl+O", group=10, needs_capture=False)
    yield Action(
        "open_folder",
        "Open a folder…",
        FILE,
        files.choose_folder,
        "Ctrl+Shift+O",
        group=10,
        needs_capture=False,
    )
    yield Action(
        "keep_log",
        "Keep the log around dumps",
        FILE,
        files.toggle_keep_log,
        group=10,
        needs_capture=False,
        checked=lambda: files.options.keep_log,
    )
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
    yield Action(
        "detach",
        "Detach a memory dump…",
        FILE,
        lambda: DetachDialog(notice.window(), session).open(),
        group=20,
        enabled=lambda: bool(session.trace.capture.attached),
    )
    yield Action("report", "What was read…", FILE, notice.show_details, group=20)
    yield Action("save", "Save", FILE, files.save, "Ctrl+S", group=30)
    yield Action("save_as", "Save as…", FILE, files.save_as, "Ctrl+Shift+S", group=30)


def edit_rows(session: Session, files: Files, chip_box: ChipBox) -> Iterator[Action]:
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
    yield Action(
        "paste", "Paste a dump or script", EDIT, files.paste, "Ctrl+V", group=20, needs_capture=False
    )
    yield Action("chip", "Choose the chip", EDIT, chip_box.showMenu, "Ctrl+K", group=10)


def panel_rows(workspace: Workspace) -> Iterator[Action]:
    for dock in workspace.docks:
        title = dock.entry.title
        yield Action(
            f"show_{title.lower().replace(' ', '_')}", title, VIEW, dock.take_focus, dock.entry.key, group=10
        )


def go_rows(window: QWidget, session: Session, box: FilterBox) -> Iterator[Action]:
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


def debug_rows(session: Session) -> Iterator[Action]:
    def move(method: Callable[[Debugger, bool], Stop], backwards: bool) -> None:
        session.say(method(session.debugger, backwards).reason)

    for *pair, method in _MOVES:
        for backwards, (id, title, key) in enumerate(pair):
            callback = partial(move, method, bool(backwards))
            yield Action(id, title, DEBUG, callback, key, group=10 + backwards)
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
