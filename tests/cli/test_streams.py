"""Pipes, full disks, link loops and odd file names end in a result or in one message."""

import errno
import os
import subprocess
import sys

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from preddbg import cli
from preddbg.cli import streams
from tests.cases import case_path
from tests.command_line import preddbg

CASE = case_path("bonaire-gl-occlusion")
HEX = "c0022000 00040100 00001000 00000000  c0012d01 00000003 00000002\n"
NOT_UTF8 = "caf\udce9"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices, links and file names")


def started(*args, **options):
    return subprocess.run([sys.executable, "-m", "preddbg", *args], **{"stderr": subprocess.PIPE} | options)


def commands_on(path):
    return [
        *([name, path] for name in ("info", "list", "draws", "check")),
        *([name, path, "--json"] for name in ("info", "check")),
        ["why", path, "1"],
        ["diff", path, path],
        ["convert", path, "-o", "out.pdcap"],
        ["shot", path, "-o", "out.svg", "--json"],
    ]


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("args", [["list", CASE], ["info", CASE, "--json"], ["--help"]])
def test_a_reader_that_has_left_is_no_failure(closed_pipe, args):
    done = started(*args, stdout=closed_pipe)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_refusal_that_nobody_reads_keeps_its_status(closed_pipe):
    assert started("info", "absent.bin", stderr=closed_pipe).returncode == 2


def test_windows_reports_a_closed_pipe_as_an_invalid_argument(monkeypatch):
    with streams._Output(os.devnull, "w") as output, monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        with pytest.raises(streams.ReaderLeft):
            output.failed(OSError(errno.EINVAL, "Invalid argument"))


@on_linux
@pytest.mark.parametrize("args", [["list", CASE], ["samples"]])
def test_a_full_disk_is_one_message(args):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = started(*args, stdout=full)
    assert (done.returncode, done.stderr) == (
        2,
        b"preddbg: the output cannot be written: No space left on device\n",
    )


@on_linux
def test_a_closed_output_matters_only_to_a_command_that_prints(tmp_path):
    assert (
        started("convert", CASE, "-o", tmp_path / "a.pdcap", preexec_fn=lambda: os.close(1)).returncode == 0
    )
    done = started("info", CASE, preexec_fn=lambda: os.close(1))
    assert done.returncode == 2 and b"cannot be written" in done.stderr


def test_a_pipe_gets_utf8_whatever_the_code_page(tmp_path):
    (tmp_path / "é→.txt").write_text(HEX)
    done = started(
        "info", tmp_path / "é→.txt", stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert "é→.txt" in done.stdout.decode("utf-8")


def assert_refused(args, name):
    result = preddbg(*args)
    assert result.status == 2, args
    assert name in result.err and result.err.count("\n") == 1, args


@on_linux
@pytest.mark.parametrize("name", ["loop", "loop.pdcap", "loop.json", "loop/inside.json"])
def test_a_link_loop_as_input(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    link = name.split("/")[0]
    (tmp_path / link).symlink_to(link)
    for args in [*commands_on(name), [name], ["info", CASE, "--memory", f"0={name}"]]:
        assert_refused(args, link)


@on_linux
@pytest.mark.parametrize(("command", "name"), [("convert", "out.pdcap"), ("shot", "out.svg")])
@pytest.mark.parametrize("make", [lambda path: path.symlink_to(path.name), os.mkdir], ids=["loop", "folder"])
def test_an_output_that_is_no_file_is_left_alone(tmp_path, command, name, make):
    make(tmp_path / name)
    assert_refused([command, CASE, "-o", tmp_path / name], name)
    assert [path.is_file() for path in tmp_path.iterdir()] == [False]


@on_linux
def test_a_named_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "out.svg")
    assert_refused(["shot", CASE, "-o", tmp_path / "out.svg"], "out.svg")
    assert (tmp_path / "out.svg").is_fifo()


@on_linux
def test_a_name_that_is_not_utf8_is_read_and_shown_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / f"{NOT_UTF8}.txt").write_text(HEX + "c0022000 00060000 00001000 00000000\n")
    for args in commands_on(f"{NOT_UTF8}.txt"):
        result = preddbg(*args)
        assert result.status in (0, 1), args
        assert "\udce9" not in result.out and "\\udce9" not in result.out, args
    for args in commands_on(f"{NOT_UTF8}.absent"):
        assert_refused(args, ".absent")


def test_a_name_that_is_too_long():
    assert_refused(["x" * 300], "xxx")


def test_with_no_console_a_refusal_is_shown_in_a_box(qapp, monkeypatch):
    shown = []

    def read_and_close():
        box = QApplication.activeModalWidget()
        shown.append(box.text())
        box.accept()

    QTimer.singleShot(0, read_and_close)
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["preddbg-window", "absent.pdcap"])
        patch.setattr(sys, "stdout", None)
        patch.setattr(sys, "stderr", None)
        patch.setattr(cli, "relax_collector", lambda: None)
        cli.main_window()
    assert (ended.value.code, shown) == (2, ["absent.pdcap: no such file"])
