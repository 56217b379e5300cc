"""Time the real window through keys and events, painting included. Prints seconds as JSON.

On a busy machine, `--cpu` counts only the time that the window's thread ran.
"""

import json
import random
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from zipfile import ZipFile

from PySide6.QtCore import QSettings, Qt, QTimer
from PySide6.QtGui import QTextCursor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from benchmarks.workloads import CASES, many_predicates
from preddbg.cli import relax_collector
from preddbg.debugger.debugger import Debugger
from preddbg.ui.figure.headless import start_qt
from preddbg.ui.panels.levels.view import TimelineView
from preddbg.ui.panels.packets.panel import PacketsPanel
from preddbg.ui.panels.predicates.listing import Field
from preddbg.ui.panels.predicates.panel import PredicatesPanel
from preddbg.ui.panels.source.panel import SourcePanel
from preddbg.ui.recovery import BEHIND_MILLISECONDS, Recovery
from preddbg.ui.window import Window

Clock = Callable[[], float]

FILTERS = ("draw and skipped", "vertices > 1000", "level == ib1", "SET_PREDICATION")


def settle(window: Window) -> None:
    QApplication.processEvents()
    while window.session.is_busy or not window.session.findings_ready or window.workspace.filling.is_busy:
        QApplication.processEvents()


def median_seconds(action: Callable[[int], object], repeats: int, clock: Clock) -> float:
    times = []
    for turn in range(repeats):
        start = clock()
        action(turn)
        QApplication.processEvents()
        times.append(clock() - start)
    return statistics.median(times)


def longest_stall_seconds(window: Window, action: Callable[[], object], clock: Clock) -> float:
    """The longest wait of a timer that is always due, until the action has ended and been painted."""
    ticks = [clock()]
    timer = QTimer()
    timer.timeout.connect(lambda: ticks.append(clock()))
    timer.start(0)
    action()
    settle(window)
    QTest.qWait(100)
    timer.stop()
    ticks.append(clock())
    return max(later - earlier for earlier, later in pairwise(ticks))


def script_of(lines: int) -> str:
    pairs = (
        f"pCtx->SetPredicationBuffer(pVisible, {4 * index}, 0);\npCtx->Draw({index + 1}, 0);\n"
        for index in range(lines // 2)
    )
    return f"// @buffer pVisible size={2 * lines} zeroed\n" + "".join(pairs)


def mesa_text(size_bytes: int) -> str:
    with ZipFile(CASES / "bonaire-gl-occlusion.pdcap") as archive:
        text = archive.read("mesa-dump.txt").decode()
    return text * (size_bytes // len(text) + 1)


def type_filter(window: Window, text: str) -> None:
    window.filter_box.setText(text)
    QTest.keyClick(window.filter_box, Qt.Key.Key_Return)


def edit(window: Window, samples: int) -> None:
    session = window.session
    number = len(session.trace.work) // 2
    session.change(lambda: session.debugger.what_if.samples(number, samples))


def large_capture_times(window: Window, path: Path, clock: Clock) -> dict[str, float]:
    """It leaves a copy of the capture open, with no unsaved work."""
    session = window.session
    rng = random.Random(1)
    stall = partial(longest_stall_seconds, window, clock=clock)
    median = partial(median_seconds, clock=clock)
    copy = shutil.copyfile(path, path.with_name("copy.pdcap"))
    times = {"longest stall, loading": stall(lambda: window.files.open(copy))}
    steps = len(session.trace.steps)
    times["jump"] = median(lambda _: session.debugger.go_to_step(rng.randrange(steps)), 50)
    session.debugger.go_to_draw(len(session.trace.work) // 2)
    times["step"] = median(lambda _: QTest.keyClick(window, Qt.Key.Key_F11), 200)
    timeline = window.findChild(TimelineView)
    QTest.keyClick(timeline, Qt.Key.Key_W)
    pan_keys = (Qt.Key.Key_A, Qt.Key.Key_D)
    times["timeline pan"] = median(lambda turn: QTest.keyClick(timeline, pan_keys[turn % 2]), 50)
    times["longest stall, running again"] = stall(lambda: edit(window, 7))
    times["first register filter"] = stall(lambda: type_filter(window, "DB_COUNT_CONTROL > 0"))
    times["filter"] = median(lambda turn: type_filter(window, FILTERS[turn % 4]), 8)
    type_filter(window, "")
    times["longest stall, saving"] = stall(window.files.save)
    times["longest stall, reloading"] = stall(window.files.reload)
    times["longest stall, replacing"] = stall(lambda: window.files.open(path))
    return times


def predicates_times(window: Window, clock: Clock) -> dict[str, float]:
    """With the Predicates panel in view, on the capture that is open."""
    median, panel = partial(median_seconds, clock=clock), window.panel(PredicatesPanel)
    times = {
        "longest stall, first showing Predicates": longest_stall_seconds(window, panel.reveal, clock=clock)
    }
    window.session.debugger.go_to_draw(len(window.session.trace.work) // 2)
    times["step with Predicates"] = median(lambda _: QTest.keyClick(window, Qt.Key.Key_F11), 200)
    window.panel(PacketsPanel).reveal()
    return times


def sort_seconds(window: Window, clock: Clock) -> float:
    """The slowest column's sort of 100,000 predicates."""
    window.session.show(Debugger(many_predicates(100_000)))
    settle(window)
    panel = window.panel(PredicatesPanel)
    panel.reveal()
    times = [median_seconds(lambda _: QTest.keyClick(panel.table, Qt.Key.Key_S), 1, clock) for _ in Field]
    window.panel(PacketsPanel).reveal()
    return max(times)


def text_times(window: Window, clock: Clock) -> dict[str, float]:
    stall = partial(longest_stall_seconds, window, clock=clock)
    QApplication.clipboard().setText(mesa_text(8 << 20))
    times = {"longest stall, an 8 MB paste": stall(window.files.paste)}
    QApplication.clipboard().setText(script_of(3000))
    times["longest stall, opening a 3,000-line script"] = stall(window.files.paste)
    source = window.panel(SourcePanel)

    def type_line() -> None:
        source.editor.insertPlainText("pCtx->Draw(3, 0);\n")
        source.draft.run()

    times["longest stall, editing a 3,000-line script"] = stall(type_line)
    return times


def keystroke_seconds(window: Window, clock: Clock) -> float:
    """From a key that changes 1,500 of a renderer's draws, until the new run is painted."""
    window.session.show(Debugger.open(CASES.parent / "frame.cpp"))
    window.session.debugger.go_to_draw(2000)
    settle(window)
    editor = window.panel(SourcePanel).editor
    times = []
    for digit in "12345":
        QTest.qWait(BEHIND_MILLISECONDS + 500)  # until the last key's recovery copy is written
        editor.seek("Object{ 30", 1)
        editor.moveCursor(QTextCursor.MoveOperation.Right)
        old, start = window.session.analysis, clock()
        QTest.keyClicks(editor, digit)
        while window.session.analysis is old or window.workspace.filling.is_busy:
            QApplication.processEvents()
        QApplication.sendPostedEvents()  # which paints
        times.append(clock() - start)
        settle(window)
    return statistics.median(times)


def main(large: Path, frame: Path, clock: Clock) -> None:
    relax_collector()
    start_qt()
    QSettings.setPath(QSettings.defaultFormat(), QSettings.Scope.UserScope, str(large.parent))
    window = Window()
    Recovery(window, large.parent / "recovery")
    window.resize(1600, 960)
    window.show()
    window.activateWindow()
    QApplication.processEvents()
    times = {
        f"{work}, 1M packets": seconds for work, seconds in large_capture_times(window, large, clock).items()
    }
    times |= {f"{work}, 1M packets": seconds for work, seconds in predicates_times(window, clock).items()}
    times["sorting 100,000 predicates"] = sort_seconds(window, clock)
    window.files.open(frame)
    settle(window)
    times["what-if edit, 20,000 packets"] = median_seconds(
        lambda turn: (edit(window, turn + 1), settle(window)), 7, clock
    )
    window.session.debugger.what_if.reset()
    times |= text_times(window, clock)
    times["a keystroke in a renderer, 9,600 calls"] = keystroke_seconds(window, clock)
    print(json.dumps(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), time.thread_time if "--cpu" in sys.argv else time.perf_counter)
