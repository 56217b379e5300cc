"""The decisions of scripts/bootstrap.py. Nothing is installed here."""

import pytest

from scripts import bootstrap

MISSING = [bootstrap.QT_LIBRARIES["libSM.so.6"], bootstrap.FONT]


@pytest.fixture
def commands(monkeypatch):
    ran = []
    monkeypatch.setattr(bootstrap, "succeeds", lambda *command: ran.append(command) or True)
    return ran


def pretend(monkeypatch, manager, prefix):
    monkeypatch.setattr(bootstrap.shutil, "which", lambda name: name == manager)
    monkeypatch.setattr(bootstrap, "root_prefix", lambda: prefix)


@pytest.mark.parametrize(
    ("manager", "advice"),
    [
        ("apt-get", "update && sudo apt-get install -y --no-install-recommends libsm6 fonts-dejavu-core"),
        ("dnf", "sudo dnf install -y libSM dejavu-sans-fonts"),
        (None, "Debian packages: libsm6 fonts-dejavu-core"),
    ],
)
def test_without_the_right_the_command_is_printed(monkeypatch, capsys, commands, manager, advice):
    pretend(monkeypatch, manager, None)
    bootstrap.install_system_packages(MISSING)
    output = capsys.readouterr()
    assert advice in output.err
    assert (output.out, commands) == ("", [])


def test_with_the_right_the_packages_are_installed(monkeypatch, commands):
    pretend(monkeypatch, "apt-get", [])
    bootstrap.install_system_packages(MISSING)
    assert commands[0] == ("apt-get", "update")
    assert commands[1][-2:] == ("libsm6", "fonts-dejavu-core")


@pytest.mark.parametrize(
    ("arguments", "needed"),
    [
        ([], True),
        (["frame.pdcap"], True),
        (["shot", "a"], True),
        (["draws", "a"], False),
        (["--help"], False),
    ],
)
def test_only_the_window_and_shot_need_qts_libraries(arguments, needed):
    assert bootstrap.needs_qt(arguments) == needed
