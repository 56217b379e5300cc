import gc
import sys

from PySide6.QtCore import QObject, Signal


class Sender(QObject):
    fired = Signal()


def test_pyside_keeps_its_references_to_none_and_true(qapp):
    """Some wheels drop one reference per call until the process aborts: see the pin in pyproject.toml."""
    sender = Sender()
    gc.collect()
    nones, trues = sys.getrefcount(None), sys.getrefcount(True)
    for _ in range(1000):
        sender.setObjectName("name")
        sender.fired.emit()
    # Other threads may release a few of either.
    assert sys.getrefcount(None) > nones - 500
    assert sys.getrefcount(True) > trues - 500
