from preddbg.ui import recovery, watcher
from preddbg.ui.panels.source import draft
from tests.ui.monkey import Monkey


def test_a_monkey_loses_no_edit(make_window, slowly, tmp_path, monkeypatch, pytestconfig, qtbot):
    monkeypatch.setattr(watcher, "SETTLE_MILLISECONDS", 1)
    monkeypatch.setattr(recovery, "BEHIND_MILLISECONDS", 200)
    monkeypatch.setattr(draft, "_PAUSE_MILLISECONDS", 20)
    slowly()
    monkey = Monkey(make_window, tmp_path, pytestconfig.getoption("--monkey-seed"))
    with qtbot.captureExceptions() as raised:
        try:
            for _ in range(pytestconfig.getoption("--monkey-actions")):
                monkey.act()
                if raised:
                    raise raised[0][1]
        finally:
            monkey.stop()
            print(monkey.report())
    assert monkey.ledger.made
