"""`preddbg record` as a user runs it."""

import os
import signal
import stat
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from preddbg.formats.native import read_native
from preddbg.record.compiling import hook_library
from preddbg.record.journal import list_journal
from preddbg.record.recording import Plan, Recording
from tests.command_line import preddbg


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def recorder(gpu, tmp_path, stdin=subprocess.DEVNULL, prefix=()):
    """Start the command on an endless scene, and wait until it has some submits."""
    command = [*prefix, sys.executable, "-m", "preddbg", "record", "-o", "x.pdcap", "--last", "5", "--"]
    journal = tmp_path / "x.pdcap.journal"
    with subprocess.Popen(
        [*command, *gpu.command("endless")],
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        try:
            wait_until(lambda: journal.exists() and len(list_journal(journal).submits) > 2)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_it_ends_with_totals_and_leaves_one_private_file(gpu, tmp_path):
    result = preddbg("record", *gpu.command("many 3"))
    assert (result.status, result.out) == (0, "")
    saved, work, findings, advice = result.err.splitlines()[1:]
    assert saved == "Saved 3 submits of Polaris10 · 8 DBs to scenes.pdcap"
    assert work.startswith("Work: 2 of 3 skipped")
    assert (findings, advice) == ("No findings.", "Open it with: preddbg scenes.pdcap")
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {
        "scenes.pdcap": 0o600
    }
    assert "scenes-2.pdcap" in preddbg("record", *gpu.command("many 1")).err


@pytest.mark.usefixtures("gpu")
def test_the_program_gets_no_variables_but_the_hooks():
    plain = {name: os.environ[name] for name in ("PATH", "XDG_CACHE_HOME") if name in os.environ}
    plain["LC_ALL"] = "C.UTF-8"  # or Python would set a locale of its own
    command = [sys.executable, "-m", "preddbg", "record", "--", "env"]
    out = subprocess.run(command, env=plain, input="", capture_output=True, text=True, check=False).stdout
    added = {line.partition("=")[0] for line in out.splitlines()} - set(plain)
    others = {name for name in added if not name.startswith("PREDDBG_")}
    assert others == {"LD_PRELOAD", "PRESSURE_VESSEL_FILESYSTEMS_RW"}  # the second is for Steam's container


def test_a_crash_is_told_at_the_end_and_in_info(gpu, monkeypatch):
    monkeypatch.setenv("FAKE_GPU_HANG", "1")
    monkeypatch.setenv("FAKE_GPU_KILL", "0")
    said = preddbg("record", "-o", "x.pdcap", "--", *gpu.command("many 3")).err
    assert "ended by signal 9" in said
    assert "Submit 1 did not finish." in said
    assert "Submit 1 did not finish." in preddbg("info", "x.pdcap").out
    assert preddbg("info", "x.pdcap", "--json").json["unfinished"] == [1]


def test_a_signal_saves_now_and_ctrl_c_saves_again(gpu, tmp_path):
    with recorder(gpu, tmp_path) as process:
        journal = tmp_path / "x.pdcap.journal"
        assert stat.S_IMODE(journal.stat().st_mode) == 0o700
        process.send_signal(signal.SIGUSR1)
        wait_until((tmp_path / "x.pdcap").exists)
        early = (tmp_path / "x.pdcap").read_bytes()
        os.killpg(process.pid, signal.SIGINT)
        assert "Open it with: preddbg x-2.pdcap" in process.stderr.read()
        assert process.wait() == 0
    assert (tmp_path / "x.pdcap").read_bytes() == early
    assert not any(submit.unfinished for submit in read_native(tmp_path / "x.pdcap").submits)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["x-2.pdcap", "x.pdcap"]


def test_enter_saves_now(gpu, tmp_path):
    keyboard, terminal = os.openpty()
    take_terminal = "import os, sys; os.close(os.open(os.ttyname(0), 2)); os.execv(sys.argv[1], sys.argv[1:])"
    with recorder(gpu, tmp_path, terminal, [sys.executable, "-c", take_terminal]) as process:
        os.write(keyboard, b"\n")
        assert "Enter saves now" in process.stderr.readline()
        assert process.stderr.readline().endswith("to x.pdcap\n")
    os.close(keyboard)
    os.close(terminal)


def test_a_journal_that_was_left_behind_is_protected_and_can_be_finished(gpu, tmp_path):
    with recorder(gpu, tmp_path):
        assert "another recording" in preddbg("record", "--finish", "x.pdcap.journal").err
        assert "another recording" in preddbg("record", "-o", "x.pdcap", "true").err
    refused = preddbg("record", "-o", "x.pdcap", "true")
    assert refused.status == 2
    assert f"--finish {tmp_path}/x.pdcap.journal" in refused.err
    submits = list_journal(tmp_path / "x.pdcap.journal").submits
    newest = tmp_path / "x.pdcap.journal" / max(submits).file("sent")
    newest.write_bytes(newest.read_bytes()[:-20])
    finished = preddbg("record", "--finish", "x.pdcap.journal")
    assert "1 submit that the journal holds only part of" in finished.err
    assert len(read_native(tmp_path / "x.pdcap").submits) == len(submits) - 1
    assert [path.name for path in tmp_path.iterdir()] == ["x.pdcap"]


def test_stopping_ends_a_program_that_will_not_go(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr("preddbg.record.recording._TERMINATE_SECONDS", 0.05)
    monkeypatch.setattr("preddbg.record.recording._KILL_SECONDS", 0.2)
    recording = Recording(Plan(gpu.command("stubborn"), tmp_path / "x.pdcap", last=3))
    wait_until(lambda: recording.poll() and recording.journal.submit_count > 5)
    recording.stop()
    recording.poll()
    sent_count = recording.journal.submit_count
    wait_until(lambda: not recording.poll())
    assert recording.process.returncode == -signal.SIGKILL
    assert recording.journal.submit_count <= sent_count + 1
    assert len(recording.finish()[1].submits) == 3


def test_a_cache_with_a_space_in_its_name_works(gpu, tmp_path, monkeypatch):
    (tmp_path / "my cache").symlink_to(hook_library().parents[1])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    assert "Saved 1 submit" in preddbg("record", *gpu.command("many 1")).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-- ./absent", "./absent: cannot be started: No such file"),
        ("-- true", "nothing was recorded. The program was not seen to use amdgpu"),
        ("-o absent/x.pdcap -- true", "a recording cannot be written here: No such file"),
        ("-o x.txt -- true", "ends in .pdcap"),
        ("-o notes.pdcap -- true", "not overwritten"),
        ("--last 0 -- true", "--last"),
        ("--finish .", "is not a journal"),
        ("", "give either a program"),
    ],
)
def test_each_failure_is_one_message_and_leaves_nothing(gpu, tmp_path, arguments, message):
    (tmp_path / "notes.pdcap").write_text("mine")
    result = preddbg("record", *arguments.split())
    assert (result.status, result.err.count("preddbg:")) == (2, 1)
    assert message in result.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_with_no_compiler_it_says_what_to_install(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install gcc libc6-dev" in preddbg("record", "/bin/true").err


def test_off_linux_it_points_to_the_capture_format(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    result = preddbg("record", "game.exe")
    assert result.status == 2
    assert "needs Linux" in result.err
    assert "capture-format.md" in result.err
