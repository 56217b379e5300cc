import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from preddbg import Debugger
from preddbg.capture.model import Capture
from preddbg.record.recording import Plan
from tests.record.fake import run_to_end


@dataclass
class Recorded:
    path: Path
    capture: Capture
    status: int
    expected: dict[int, str]  # by the draw's item number, as the scene states it

    @property
    def verdicts(self):
        """Of the draws that the scene has an answer for. Item N has 30 + 3N vertices."""
        debugger = Debugger.open(self.path)
        counts = {packet.step: packet.fields.get("vertex_count") for packet in debugger.packets()}
        found = {(counts[draw.step] or 0) // 3 - 10: draw.verdict.label for draw in debugger.draws()}
        return {item: verdict for item, verdict in found.items() if item in self.expected}


@pytest.fixture
def record(gpu, tmp_path, monkeypatch):
    """Record a scene to its end. `fake` holds the fake's settings, without their FAKE_GPU_."""

    def record(scene, fake=None, **plan):
        for name, value in (fake or {}).items():
            monkeypatch.setenv(f"FAKE_GPU_{name}", str(value))
        recording, printed = run_to_end(
            Plan(gpu.command(scene), tmp_path / "x.pdcap", is_detached=True, **plan)
        )
        expected = {
            int(item): "drawn" if runs == "1" else "skipped"
            for item, runs in re.findall(r"expect (\d+) (\d)", printed)
        }
        assert "raw_scene line" not in printed
        return Recorded(*recording.finish(), recording.process.returncode, expected)

    return record
