"""Recorded streams repeated to size, with predicate values that differ between repeats.

As a program it writes the benchmark's files to a folder, and prints B for each stream as JSON.
"""

import json
import random
import sys
import time
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from msgspec.structs import replace as replace_struct

from preddbg.capture.inputs import Inputs
from preddbg.capture.memory import Region
from preddbg.capture.model import Buffer, Capture, Submit
from preddbg.emulator.run import emulate
from preddbg.formats.native import read_native, write_pdcap
from preddbg.pm4.chips import Chip, Generation
from preddbg.trace.trace import Trace

CASES = Path(__file__).parents[1] / "tests" / "data" / "cases"
NAMES = ("polaris10-vk-large", "bonaire-gl-large")
SUBMITS = 10_000
TEXT_BYTES = 100 << 20


def repeated(name: str, packets: int) -> Capture:
    """A case's submits, again and again. Each repeat has its own copy of the memory, and its own values."""
    case = read_native(CASES / f"{name}.pdcap")
    trace = emulate(case)
    predicates, rng = _predicate_addresses(trace), random.Random(1)
    submits, draws = [], []
    for _ in range(max(round(packets / trace.packet_count), 1)):
        first = len(submits)
        submits += [
            replace(submit, memory=tuple(_varied(region, predicates, rng) for region in submit.memory))
            for submit in case.submits
        ]
        draws += [
            replace_struct(draw, submit=first + draw.submit, samples=rng.choice((0, 20, 108)))
            for draw in case.inputs.draws
        ]
    return replace(case, submits=tuple(submits), inputs=Inputs(True, tuple(draws)))


def many_submits(count: int) -> Capture:
    """Submits of one predicated draw, each of which lists the predicate's memory anew."""
    ib, word = 0x1_1000_0000, 0x0100_0000
    dwords = [0xC002_2000, 0x4_0100, word, 0, 0xC001_2D01, 3, 2]  # SET_PREDICATION BOOL32, DRAW_INDEX_AUTO
    packets = Region(ib, np.array(dwords, "<u4").tobytes())
    submits = (
        Submit((Buffer(ib, len(dwords)),), (packets, Region(word, np.full(16, index % 2, "<u4").tobytes())))
        for index in range(count)
    )
    return Capture(Chip("vega10", Generation.GFX9, 4, 0xF), tuple(submits), "submits")


def many_predicates(count: int) -> Capture:
    """One IB of predicates, each with a word and a draw of its own."""
    ib, words, rng = 0x1_1000_0000, 0x0100_0000, np.random.default_rng(1)
    dwords = np.tile(np.array([0xC002_2000, 0x4_0100, 0, 0, 0xC001_2D01, 0, 2], "<u4"), (count, 1))
    dwords[:, 2] = words + 4 * rng.permutation(count)
    dwords[:, 5] = rng.integers(3, 100_000, count)
    memory = Region(ib, dwords.tobytes()), Region(words, rng.integers(0, 2, count).astype("<u4").tobytes())
    return Capture(
        Chip("vega10", Generation.GFX9, 4, 0xF), (Submit((Buffer(ib, dwords.size),), memory),), "predicates"
    )


def _predicate_addresses(trace: Trace) -> np.ndarray:
    """The application's words, which the driver copies to the scratch that SET_PREDICATION reads."""
    words = (word for each in trace.decisions if each.evidence for word in each.evidence.words)
    return np.array(sorted({word.source.location for word in words if word.source}), np.int64)


def _varied(region: Region, predicates: np.ndarray, rng: random.Random) -> Region:
    dwords = np.frombuffer(region.data, "<u4").copy()
    inside = predicates[(predicates >= region.address) & (predicates < region.end)]
    dwords[(inside - region.address) // 4] = [rng.randrange(2) for _ in inside]
    return replace(region, data=dwords.tobytes())


def _walk(dwords: list[int]) -> None:
    position, end = 0, len(dwords)
    while position < end:
        position += ((dwords[position] >> 16) & 0x3FFF) + 2


def header_walk_seconds(name: str, packets: int) -> float:
    """B: a bare walk from header to header, over this many of a case's packets."""
    trace = emulate(read_native(CASES / f"{name}.pdcap"))
    steps = np.flatnonzero(trace.steps.is_packet_column).tolist()
    # The bare walk does not know one-dword NOPs, so each becomes a two-dword one.
    once = [
        trace.steps.dwords(step) if trace.steps.size_dwords(step) > 1 else [0xC0001000, 0] for step in steps
    ]
    dwords = [dword for index in range(packets) for dword in once[index % len(once)]]
    times = []
    for _ in range(11):  # Python specialises a function only after several calls
        start = time.perf_counter()
        _walk(dwords)
        times.append(time.perf_counter() - start)
    return min(times)


def main(folder: Path, sizes: list[int]) -> None:
    for name in NAMES:
        for packets in sizes:
            write_pdcap(repeated(name, packets), folder / f"{name}-{packets}.pdcap")
    write_pdcap(many_submits(SUBMITS), folder / "submits.pdcap")
    with ZipFile(CASES / "bonaire-gl-occlusion.pdcap") as archive:
        text = archive.read("mesa-dump.txt")
    (folder / "mesa.txt").write_bytes(text * (TEXT_BYTES // len(text) + 1))
    print(json.dumps({name: header_walk_seconds(name, 1_000_000) for name in NAMES}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(size) for size in sys.argv[2:]])
