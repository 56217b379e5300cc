"""Print, as JSON, the seconds that the recorder's hook adds to a submit with 1,000 predicates.

That is the CPU time of the submitting thread, so its wait for the fake GPU does not count. It prints null
where the fake cannot be built.
"""

import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from preddbg.record.recording import Plan
from tests.record.fake import FakeGpu, can_build, run_to_end


def added_seconds(folder: Path) -> float:
    gpu = FakeGpu.build(folder)
    os.environ.update(gpu.environment("navi21"))
    command = gpu.command("timed")
    bare_ns = int(subprocess.run(command, capture_output=True, check=True).stdout)
    recording, printed = run_to_end(Plan(command, folder / "timed.pdcap", is_detached=True))
    if not recording.journal.submit_count:
        raise SystemExit("the hook recorded nothing")
    recording.journal.remove()
    return (int(printed) - bare_ns) / 1e9


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print(json.dumps(added_seconds(Path(scratch)) if can_build() else None))
