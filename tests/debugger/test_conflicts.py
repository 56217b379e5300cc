"""No save or reload replaces work that it has not seen."""

import pytest

from preddbg import ConflictError, Debugger
from tests.debugger.scenes import SCRIPT, frame, script
from tests.ui.driving import sample


def notes_in(path):
    return list(Debugger.open(path).notes.by_step.values())


@pytest.fixture
def path(tmp_path):
    frame().save(tmp_path / "a.pdcap")
    return tmp_path / "a.pdcap"


@pytest.mark.parametrize("reloads", [0, 1, 2])
def test_a_save_over_a_colleagues_work_needs_overwrite(path, reloads):
    ours, theirs = Debugger.open(path), Debugger.open(path)
    ours.notes.write("ours", 1)
    theirs.notes.write("theirs", 2)
    theirs.save()
    for _ in range(reloads):
        ours.reload()
    with pytest.raises(ConflictError, match="changed on disk"):
        ours.save()
    assert (notes_in(path), ours.dirty) == (["theirs"], True)
    ours.save(overwrite=True)
    ours.save()
    assert (notes_in(path), ours.dirty) == (["ours"], False)


def test_a_file_that_changes_during_a_long_save_is_kept(path):
    ours, theirs = Debugger.open(path), Debugger.open(path)
    saving = ours.sliced(ours.save)
    assert next(fraction for fraction in saving if fraction > 0.6)  # the new file is whole
    theirs.notes.write("theirs")
    theirs.save()
    with pytest.raises(ConflictError):
        list(saving)
    assert (notes_in(path), len(list(path.parent.iterdir()))) == (["theirs"], 1)


def test_a_note_written_during_a_save_is_still_unsaved(path):
    debugger = Debugger.open(path)
    saving = debugger.sliced(debugger.save)
    next(saving)
    debugger.notes.write("late")
    list(saving)
    assert (notes_in(path), debugger.dirty) == ([], True)


def test_a_note_written_during_a_reload_stays(path):
    ours, theirs = Debugger.open(path), Debugger.open(path)
    theirs.notes.write("theirs", 2)
    theirs.save()
    reloading = ours.sliced(ours.reload)
    assert next(fraction for fraction in reloading if fraction > 0.9)
    ours.notes.write("ours", 1)
    list(reloading)
    assert (ours.notes.by_step, ours.dirty) == ({1: "ours"}, True)
    with pytest.raises(ConflictError):
        ours.save()


def test_a_file_that_changes_while_it_is_opened_counts_as_changed(tmp_path):
    path = tmp_path / "a.cpp"
    path.write_text(SCRIPT)
    debugger = Debugger.open(
        path, progress=lambda done: done >= 0.5 and path.write_text(SCRIPT + "// theirs")
    )
    with pytest.raises(ConflictError):
        debugger.save_text(path)


def test_a_script_that_changed_is_not_overwritten_under_any_name(tmp_path):
    path = tmp_path / "a.cpp"
    path.write_text(SCRIPT)
    (tmp_path / "other").mkdir()
    debugger = Debugger.open(path)
    path.write_text(SCRIPT + "// theirs")
    with pytest.raises(ConflictError):
        debugger.save_text(tmp_path / "other" / ".." / "a.cpp")
    debugger.save_text(path, overwrite=True)
    assert path.read_text() == SCRIPT


def test_a_file_that_is_gone_or_was_only_run_again_is_no_conflict(path):
    debugger = Debugger.open(path)
    debugger.notes.write("ours")
    frame().save(path)
    debugger.reload()
    debugger.save()
    path.unlink()
    debugger.save()
    assert notes_in(path) == ["ours"]


def test_a_capture_reopens_at_its_cursor_which_is_no_unsaved_work(tmp_path):
    debugger = script()
    debugger.go_to_draw(2)
    assert not debugger.dirty
    debugger.save(tmp_path / "a.pdcap")
    again = Debugger.open(tmp_path / "a.pdcap")
    assert again.work_index == 1
    again.step_into()
    assert not again.dirty


def test_breakpoints_alone_on_a_sample_are_no_unsaved_work(tmp_path):
    debugger = Debugger.open(sample("occlusion-query"))
    debugger.breakpoints.add_draw(1)
    assert not debugger.dirty
    debugger.notes.toggle_bookmark()
    assert debugger.dirty
    debugger.save(tmp_path / "mine.pdcap")
    debugger.breakpoints.add_draw(2)
    assert debugger.dirty
