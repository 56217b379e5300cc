"""Choose the chip from what a dump states, and from its packets where it states nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from preddbg.capture.model import Submit
from preddbg.formats.walk import dwords_of, packets
from preddbg.pm4.chip_table import known_chip
from preddbg.pm4.chips import Chip, Generation
from preddbg.pm4.enums import Event
from preddbg.pm4.header import opcode_of, size_dwords
from preddbg.pm4.opcodes import Op, is_known

_G = Generation
_SAMPLE_DWORDS = 200_000  # a stream shows its generation early
_DEFAULT_DBS = 4
_QUERY_FENCE = 0x80000000  # radeonsi writes it after the last DB's counters
_ADDRESSING_OPS = (Op.EVENT_WRITE, Op.EVENT_WRITE_ZPASS, Op.EVENT_WRITE_EOP, Op.RELEASE_MEM)
_USUAL_DBS = (1, 2, 4, 8, 12, 16, 24)
_PREFERRED = (_G.GFX7, _G.GFX8, _G.GFX9, _G.GFX10, _G.GFX10_3, _G.GFX11, _G.GFX6)  # on equal evidence

# Packets whose length tells the generation: (opcode, dwords) to the first and last that has it.
_LENGTHS: dict[tuple[int, int], tuple[Generation, Generation]] = {
    (Op.SET_PREDICATION, 3): (_G.GFX6, _G.GFX8),
    (Op.SET_PREDICATION, 4): (_G.GFX9, _G.GFX11),
    (Op.ACQUIRE_MEM, 7): (_G.GFX7, _G.GFX9),
    (Op.ACQUIRE_MEM, 8): (_G.GFX10, _G.GFX11),
    (Op.RELEASE_MEM, 7): (_G.GFX7, _G.GFX8),
    (Op.RELEASE_MEM, 8): (_G.GFX9, _G.GFX11),
}


@dataclass(slots=True)
class Device:
    """What the files state of the GPU. None is not stated."""

    name: str = ""
    generation: Generation | None = None
    is_newer: bool = False  # than any generation that we have tables for
    db_count: int | None = None
    db_mask: int | None = None
    pfp_feature: int | None = None
    me_feature: int | None = None
    has_bool32: bool | None = None

    def set_version(self, major: int, minor: int) -> None:
        """Take the version of the graphics block, as the kernel and umr give it."""
        if major < 6:
            return
        self.is_newer = major > 11
        self.generation = _G.GFX10_3 if major == 10 and minor >= 3 else _G(min(major, 11) * 10)


def choose_chip(device: Device, submits: Sequence[Submit]) -> tuple[Chip, list[str]]:
    """Give the chip, and a sentence for each guess."""
    named = known_chip(device.name)
    stated = device.generation or (named.generation if named else None)
    needs_packets = stated is None or device.db_count is None
    sample = list(_sample(submits)) if needs_packets else []
    generation = stated or _generation(sample)
    notes = []
    if stated is None:
        notes.append(f"The dump names no chip. Its packets fit {generation.label}.")
    if device.is_newer:
        notes.append(
            "This GPU is gfx12 or later. It is read with the gfx11 tables, so some names may be wrong."
        )
    db_count, db_mask = device.db_count, device.db_mask
    if db_count is None:
        db_count, db_mask, source = _dbs(sample, named)
        notes.append(f"The number of DBs is not stated. It is taken to be {db_count}, {source}.")
    elif db_mask is None:
        notes.append(f"The mask of enabled DBs is not stated. All {db_count} are taken to be enabled.")
    every_db = (1 << db_count) - 1
    chip = Chip(
        named.name if named else device.name or generation.label,
        generation,
        db_count,
        (db_mask or 0) & every_db or every_db,
        generation_guessed=stated is None,
        dbs_guessed=device.db_count is None or device.db_mask is None,
        console=bool(named and named.console),
        pfp_feature=device.pfp_feature,
        me_feature=device.me_feature,
        has_bool32=device.has_bool32,
    )
    return chip, notes


Packet = tuple[int, int, Sequence[int]]  # opcode, dwords, the start of the body


def _sample(submits: Sequence[Submit]) -> Iterator[Packet]:
    """Give the whole type-3 packets at the start of the dump, most of them only once."""
    budget = _SAMPLE_DWORDS
    for submit in submits:
        starts = {buffer.address: buffer for buffer in reversed(submit.buffers)}
        for region in submit.memory:
            words = dwords_of(region.data)
            end = min(len(words), budget)
            inside = (at - region.address for at in starts if region.address <= at < region.end)
            budget -= max(end, len(starts))
            seen = set()
            for index in packets(words, min(inside, default=0) // 4, end):
                header = words[index]
                opcode = opcode_of(header)
                if opcode is None or (header in seen and opcode not in _ADDRESSING_OPS):
                    continue
                seen.add(header)
                size = size_dwords(header)
                if index + size <= len(words):
                    yield opcode, size, words[index + 1 : index + min(size, 8)]
            if budget <= 0:
                return


def _generation(sample: list[Packet]) -> Generation:
    scores = dict.fromkeys(_PREFERRED, 0)
    for opcode in {opcode for opcode, _, _ in sample}:
        for generation in scores:
            # Console firmware has opcodes of its own, so an opcode alone is the weakest clue.
            scores[generation] += is_known(opcode, generation)
    for first, last, weight in {clue for packet in sample for clue in _clues(*packet)}:
        for generation in scores:
            scores[generation] += weight * (first <= generation <= last)
    return max(scores, key=scores.__getitem__)


def _clues(opcode: int, size: int, body: Sequence[int]) -> Iterator[tuple[Generation, Generation, int]]:
    if span := _LENGTHS.get((opcode, size)):
        yield *span, 100 if opcode == Op.SET_PREDICATION else 3
    if size == 8 and opcode == Op.RELEASE_MEM and body[0] >> 22 & 1:  # GCR_CNTL's SEQ
        yield _G.GFX10, _G.GFX11, 3
    if size == 8 and opcode == Op.ACQUIRE_MEM and body[5] >> 31:  # PWS_ENA
        yield _G.GFX11, _G.GFX11, 3
    if size == 4 and opcode == Op.EVENT_WRITE and body[0] & 0x3F == Event.ZPASS_DONE:
        yield _G.GFX6, _G.GFX10_3, 10


def _dbs(sample: list[Packet], named: Chip | None) -> tuple[int, int | None, str]:
    """Guess the DB count and mask, and say from what."""
    dumps, fences = set(), set()
    for opcode, size, body in sample:
        event = body[0] & 0x3F if (opcode, size) == (Op.EVENT_WRITE, 4) else None
        if event == Event.PIXEL_PIPE_STAT_CONTROL:
            mask = (body[2] << 32 | body[1]) >> 11 & 0xFFFFFF
            # A full field may mean "all that there are".
            if mask not in (0, 0xFFFF, 0xFFFFFF):
                count = next(count for count in _USUAL_DBS if count >= mask.bit_length())
                return count, mask, "from the mask in PIXEL_PIPE_STAT_CONTROL"
        elif event in (Event.ZPASS_DONE, Event.PIXEL_PIPE_STAT_DUMP):
            dumps.add(body[1])
        elif (opcode, size) == (Op.EVENT_WRITE_ZPASS, 3):
            dumps.add(body[0])
        elif (opcode, size) in ((Op.EVENT_WRITE_EOP, 6), (Op.RELEASE_MEM, 8)):
            low, _, data = body[1:4] if size == 6 else body[2:5]
            if data == _QUERY_FENCE:
                fences.add(low)
    if named and not named.dbs_guessed:
        return named.db_count, None, f"as on a full {named.name}"
    slots = sorted(address for address in dumps if address + 8 in dumps)
    for count in _USUAL_DBS:
        if any(slot + 16 * count in fences for slot in slots):
            return count, None, "from the fence after a query slot"
    pairs = min(((after - before) // 16 for before, after in pairwise(slots)), default=0)
    if 0 < pairs <= _USUAL_DBS[-1]:
        return max(count for count in _USUAL_DBS if count <= pairs), None, "from the spacing of query slots"
    return _DEFAULT_DBS, None, "as nothing in the packets tells"
