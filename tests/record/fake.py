"""A fake amdgpu kernel that executes submits, and a program of scenes to record on it. Both are in gpu/."""

import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from preddbg.record.recording import Plan, Recording

SOURCES = Path(__file__).parent / "gpu"
_DRM_HEADERS = Path("/usr/include/libdrm")
NEEDS = "recording on the fake GPU needs Linux, a C compiler and libdrm's headers"


def can_build():
    return sys.platform == "linux" and shutil.which("cc") and (_DRM_HEADERS / "amdgpu_drm.h").exists()


@dataclass(frozen=True)
class FakeGpu:
    folder: Path

    @classmethod
    def build(cls, folder):
        cc = ["cc", "-w", f"-I{_DRM_HEADERS}", "-pthread"]
        fake = ["-shared", "-fPIC", SOURCES / "fake_gpu.c", "-o", "fake_gpu.so", "-ldl"]
        subprocess.run([*cc, *fake], cwd=folder, check=True)
        subprocess.run([*cc, SOURCES / "scenes.c", "-o", "scenes"], cwd=folder, check=True)
        # Odd draws pass nine samples, and even ones none.
        draws = (f"draw {item} {item % 2 * 9} -1 0" + " 0" * 8 for item in range(4096))
        (folder / "work").write_text("\n".join(["output none", *draws, ""]))
        return cls(folder)

    def environment(self, chip="polaris10"):
        return {
            "LD_PRELOAD": str(self.folder / "fake_gpu.so"),
            "FAKE_GPU_DIR": str(self.folder),
            "FAKE_GPU_CHIP": chip,
            "FAKE_GPU_WORK": str(self.folder / "work"),
            "FAKE_GPU_DELAY": "1",
        }

    def command(self, scene):
        return [str(self.folder / "scenes"), *scene.split()]


def run_to_end(plan: Plan):
    """Return the Recording, not yet saved, and what its program printed."""
    recording = Recording(plan)
    with recording.process.stdout as output:
        printed = output.read().decode()
    while recording.poll():
        time.sleep(0.002)
    return recording, printed
