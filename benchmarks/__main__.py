"""Print one table of timings. Each is also given in B, a bare header walk that is timed in the same run.

This process stays small and starts the others, since a child's peak memory counts its parent's.
Peak memory comes from wait4, so it needs Linux or macOS.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import preddbg

MILLION, FRAME = 1_000_000, 20_000
_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024
_WINDOW_TARGETS_MS = {
    "step": 16,
    "step with Predicates": 16,
    "jump": 50,
    "timeline pan": 16,
    "a keystroke in a renderer": 1000,
}  # any other is 100


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def whole_process(*args: object, repeats: int = 3) -> Cost:
    costs = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", *map(str, args)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if code := os.waitstatus_to_exitcode(status):
            sys.exit(f"{args} ended with status {code}")
        costs.append(Cost(time.perf_counter() - start, usage.ru_maxrss * _RSS_UNIT_BYTES / 2**20))
    return min(costs)


def measured(*args: object) -> Any:
    command = [sys.executable, "-m", *map(str, args)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def row(work: str, result: str, target: str, is_met: bool) -> None:
    print(f"| {work} | {result} | {target} | {'yes' if is_met else 'no'} |", flush=True)


def command_line(name: str, folder: Path, b_seconds: float, quick: bool) -> None:
    info = whole_process("preddbg", "info", folder / f"{name}-{MILLION}.pdcap")
    in_b = info.seconds / b_seconds
    result = f"{info.seconds:.2f} s = {in_b:.0f} B, {info.megabytes:.0f} MB"
    row(f"`info`, 1M packets, {name}", result, "25 B, 250 MB", in_b <= 25 and info.megabytes <= 250)
    ratio = whole_process("preddbg", "check", folder / f"{name}-{MILLION}.pdcap").seconds / info.seconds
    row(f"`check`, 1M packets, {name}", f"{ratio:.1f} x `info`", "2 x", ratio <= 2)
    if not quick:
        large = whole_process("preddbg", "info", folder / f"{name}-{10 * MILLION}.pdcap", repeats=1)
        ratio = large.seconds / info.seconds
        result = f"{ratio:.1f} x 1M, {large.megabytes / 1024:.2f} GB"
        row(f"`info`, 10M packets, {name}", result, "11 x, 1.5 GB", ratio <= 11 and large.megabytes <= 1536)


def many_submits(path: Path) -> None:
    ratio = (
        whole_process("preddbg", "why", path, 10_000).seconds / whole_process("preddbg", "info", path).seconds
    )
    row(
        "`why`, 10,000 submits that each list the predicate's memory",
        f"{ratio:.1f} x `info`",
        "2 x",
        ratio <= 2,
    )


def shrink(name: str, folder: Path) -> None:
    frame = folder / f"{name}-{FRAME}.pdcap"
    last = measured("preddbg", "draws", frame, "--where", "skipped", "--json")["work"][-1]["number"]
    seconds = whole_process("preddbg", "shrink", frame, "--draw", last, "-o", folder / "small.hex").seconds
    ratio = seconds / whole_process("preddbg", "info", frame).seconds
    row(f"`shrink`, 20,000 packets, {name}", f"{seconds:.2f} s = {ratio:.1f} x `info`", "5 s", seconds <= 5)


def window(name: str, folder: Path, b_seconds: float) -> None:
    times = measured(
        "benchmarks.window", folder / f"{name}-{MILLION}.pdcap", folder / f"{name}-{FRAME}.pdcap"
    )
    for work, seconds in times.items():
        target_ms = _WINDOW_TARGETS_MS.get(work.partition(",")[0], 100)
        result = f"{1000 * seconds:.0f} ms = {seconds / b_seconds:.2f} B"
        row(f"Window: {work}, {name}", result, f"{target_ms} ms", 1000 * seconds <= target_ms)


def hook(b_seconds: float) -> None:
    if (seconds := measured("benchmarks.hook")) is not None:
        result = f"{1000 * seconds:.1f} ms = {seconds / b_seconds:.2f} B"
        row("`record`'s hook, a submit with 1,000 predicates", result, "10 ms", seconds <= 0.010)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the 10M-packet rows")
    quick = parser.parse_args().quick
    compileall.compile_dir(Path(preddbg.__file__).parent, quiet=1)  # as installing it does
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if sys.platform != "win32":  # where the offscreen platform has no fonts
            os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_STATE_HOME"] = scratch
        os.environ["QT_LOGGING_RULES"] = "default.warning=false"
        walks = measured("benchmarks.workloads", folder, FRAME, MILLION, *([] if quick else [10 * MILLION]))
        print("| Work | Result | Target | Met |\n|---|---|---|---|")
        for name, b_seconds in walks.items():
            print(f"| B, 1M packets, {name} | {1000 * b_seconds:.0f} ms | | |")
            command_line(name, folder, b_seconds, quick)
            shrink(name, folder)
        many_submits(folder / "submits.pdcap")
        text = whole_process("preddbg", "info", folder / "mesa.txt", repeats=1)
        ratio = text.megabytes * 2**20 / (folder / "mesa.txt").stat().st_size
        result = f"{text.seconds:.1f} s, {ratio:.1f} x the file in memory"
        row("`info`, 100 MB of Mesa text", result, "10 s, 3 x", text.seconds <= 10 and ratio < 3)
        hook(min(walks.values()))
        start = whole_process("benchmarks.start")
        row("Window with a sample, from the command", f"{start.seconds:.2f} s", "1.5 s", start.seconds <= 1.5)
        for name, b_seconds in walks.items():
            window(name, folder, b_seconds)


main()
