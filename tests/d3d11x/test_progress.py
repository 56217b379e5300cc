import pytest

from preddbg.d3d11x.script import compile_script
from preddbg.formats.load import read_files
from tests.d3d11x.scripts import DRAW

SCRIPT = DRAW * 20 + "for (int i = 0; i < 50; ++i) " + DRAW


class CancelledError(Exception):
    pass


def test_progress_rises_to_one():
    seen = []
    compile_script(SCRIPT, "a.cpp", progress=seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    assert len(set(seen)) > 10


@pytest.mark.parametrize("share", [0, 0.11, 0.15, 0.6, 0.9])
def test_progress_cancels_at_any_stage(share):
    def cancel(done):
        if done >= share:
            raise CancelledError

    with pytest.raises(CancelledError):
        compile_script(SCRIPT, "a.cpp", progress=cancel)
    assert len(compile_script(SCRIPT, "a.cpp").calls) == 70


def test_opening_a_file_reports_the_progress_of_its_script(tmp_path):
    (tmp_path / "a.cpp").write_text(SCRIPT)
    seen = []
    read_files([tmp_path / "a.cpp"], progress=seen.append)
    assert len(set(seen)) > 10
