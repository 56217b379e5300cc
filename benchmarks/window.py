"""Time the real window through keys and events, painting included. Prints seconds as JSON."""

import json
import random
import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import QSettings, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from preddbg.cli import relax_collector
from preddbg.ui.figure.headless import start_qt
from preddbg.ui.panels.levels.view import TimelineView
from preddbg.ui.window import Window


def settle(window: Window) -> None:
    QApplication.processEvents()
    while window.session.is_busy or not window.session.findings_ready:
        QApplication.processEvents()


def median_seconds(action: Callable[[int], object], repeats: int) -> float:
    times = []
    for turn in range(repeats):
        start = time.perf_counter()
        action(turn)
        QApplication.processEvents()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def longest_stall_seconds(window: Window, action: Callable[[], object]) -> float:
    """The longest wait of a timer that is always due."""
    ticks = [time.perf_counter()]
    timer = QTimer()
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start(0)
    action()
    settle(window)
    timer.stop()
    ticks.append(time.perf_counter())
    return max(later - earlier for earlier, later in pairwise(ticks))


def main(large: Path, frame: Path) -> None:
    relax_collector()
    start_qt()
    QSettings.setPath(QSettings.defaultFormat(), QSettings.Scope.UserScope, str(large.parent))
    window = Window()
    window.resize(1600, 960)
    window.show()
    window.activateWindow()
    session, rng = window.session, random.Random(1)
    QApplication.processEvents()

    def load(path: Path) -> None:
        if session.is_open:
            session.debugger.what_if.reset()
        window.files.open(path)

    def edit(samples: int) -> None:
        number = len(session.trace.work) // 2
        session.change(lambda: session.debugger.what_if.samples(number, samples))

    def type_filter(turn: int) -> None:
        window.filter_box.setText(
            ("draw and skipped", "vertices > 1000", "level == ib1", "SET_PREDICATION")[turn % 4]
        )
        QTest.keyClick(window.filter_box, Qt.Key.Key_Return)

    times = {"longest stall, loading": longest_stall_seconds(window, lambda: load(large))}
    steps = len(session.trace.steps)
    times["jump"] = median_seconds(lambda _: session.debugger.go_to_step(rng.randrange(steps)), 50)
    session.debugger.go_to_draw(len(session.trace.work) // 2)
    times["step"] = median_seconds(lambda _: QTest.keyClick(window, Qt.Key.Key_F11), 200)
    timeline = window.findChild(TimelineView)
    QTest.keyClick(timeline, Qt.Key.Key_W)
    times["timeline pan"] = median_seconds(
        lambda turn: QTest.keyClick(timeline, (Qt.Key.Key_A, Qt.Key.Key_D)[turn % 2]), 50
    )
    times["longest stall, running again"] = longest_stall_seconds(window, lambda: edit(7))
    times["first register filter"] = longest_stall_seconds(
        window, lambda: session.set_filter("DB_COUNT_CONTROL > 0")
    )
    times["filter"] = median_seconds(type_filter, 8)
    load(frame)
    settle(window)
    times["what-if edit"] = median_seconds(lambda turn: (edit(turn + 1), settle(window)), 7)
    print(json.dumps(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
