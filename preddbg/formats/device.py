"""Choose the chip from what a dump states, and from its packets where it states nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from preddbg.capture.model import Submit
from preddbg.formats.walk import dwords_of, packets
from preddbg.pm4.chip_table import known_chip
from preddbg.pm4.chips import Chip, Generation
from preddbg.pm4.enums import Event
from preddbg.pm4.fields import Span, since, until
from preddbg.pm4.forms import Form, form_of
from preddbg.pm4.header import opcode_of, size_dwords
from preddbg.pm4.opcodes import Op, is_known

_G = Generation
_SAMPLE_DWORDS = 200_000  # a stream shows its generation early
_MOST_DWORDS = 8  # of each packet
_DEFAULT_DBS = 4
_QUERY_FENCE = 0x80000000  # radeonsi writes it after the last DB's counters
_TELLING_OPS = (Op.EVENT_WRITE, Op.EVENT_WRITE_ZPASS, Op.EVENT_WRITE_EOP, Op.RELEASE_MEM, Op.SET_CONFIG_REG)
_QUERY_PACKETS = (
    (Op.EVENT_WRITE, 4),
    (Op.EVENT_WRITE_ZPASS, 3),
    (Op.EVENT_WRITE_EOP, 6),
    (Op.RELEASE_MEM, 8),
)
_USUAL_DBS = (1, 2, 4, 8, 12, 16, 24)
_PREFERRED = sorted(Generation, key=lambda each: each is _G.GFX6)  # on equal evidence
_GFX6_PRIMITIVE_TYPE = 0x8958  # VGT_PRIMITIVE_TYPE, which later chips set with SET_UCONFIG_REG

# Packets that tell the generation: by opcode, and by length unless that is None.
_CLUES: dict[tuple[int, int | None], Span] = {
    (Op.SET_PREDICATION, 3): until(_G.GFX8),
    (Op.SET_PREDICATION, 4): since(_G.GFX9),
    (Op.ACQUIRE_MEM, 7): (_G.GFX7, _G.GFX9),
    (Op.ACQUIRE_MEM, 8): since(_G.GFX10),
    (Op.RELEASE_MEM, 7): (_G.GFX7, _G.GFX8),
    (Op.RELEASE_MEM, 8): since(_G.GFX9),
    (Op.SET_UCONFIG_REG, None): since(_G.GFX7),
    (Op.DMA_DATA, None): since(_G.GFX7),
    (Op.CLEAR_STATE, None): until(_G.GFX11),
    (Op.SET_UCONFIG_REG_PAIRS, None): since(_G.GFX12),
    (Op.DISPATCH_DIRECT_INTERLEAVED, None): since(_G.GFX12),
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
        self.is_newer = 10 * major > max(Generation)
        version = 10 * major + minor if major == 10 else 10 * major
        self.generation = max(each for each in Generation if each <= version)


def choose_chip(device: Device, submits: Sequence[Submit]) -> tuple[Chip, list[str]]:
    """Give the chip, and a sentence for each guess."""
    named = known_chip(device.name)
    stated = device.generation or (named.generation if named else None)
    needs_packets = stated is None or device.db_count is None
    sample = list(_sample(submits)) if needs_packets else []
    clues = {clue for packet in sample for clue in _clues(packet)}
    generation = stated or _generation(sample, clues)
    notes = []
    if stated is None:
        notes.append(f"The dump names no chip. Its packets fit {generation.label}.")
    if device.is_newer:
        notes.append(
            f"This GPU is newer than {generation.label}, whose names it borrows. "
            "No condition is decided on it."
        )
    db_count, db_mask = device.db_count, device.db_mask
    by_name = named if named and not (named.dbs_guessed or named.console) else None  # a PS4 may be a Pro
    is_by_name = False
    if db_count is None:
        db_count, db_mask, source = _dbs(sample, named)
        # A name gives the places in a slot, as it does with --chip. Only the mask is then a guess.
        is_by_name = by_name is not None and (db_count, db_mask) == (by_name.db_count, None)
        if is_by_name:
            notes.append(f"The mask of enabled DBs is not stated. All {db_count} are taken to be enabled.")
        else:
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
        dbs_guessed=not is_by_name and (device.db_count is None or device.db_mask is None),
        mask_guessed=is_by_name and bool(named and named.mask_guessed),
        console=bool(named and named.console),
        pfp_feature=device.pfp_feature,
        me_feature=device.me_feature,
        has_bool32=device.has_bool32,
        is_newer=device.is_newer,
        ruled_out=frozenset() if stated else _ruled_out(clues),
    )
    return chip, notes


Packet = Sequence[int]  # the first dwords of one


class _Clue(NamedTuple):
    """The generations that a packet fits, and how much that counts against other clues."""

    first: Generation
    last: Generation
    weight: int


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
                if opcode is None or (header in seen and opcode not in _TELLING_OPS):
                    continue
                seen.add(header)
                size = size_dwords(header)
                if index + size <= len(words):
                    yield words[index : index + min(size, _MOST_DWORDS)]
            if budget <= 0:
                return


def _generation(sample: list[Packet], clues: set[_Clue]) -> Generation:
    opcodes = {opcode_of(packet[0]) or 0 for packet in sample}

    def score(generation: Generation) -> int:
        # Console firmware has opcodes of its own, so an opcode alone is the weakest clue.
        known_opcodes = sum(is_known(opcode, generation) for opcode in opcodes)
        return known_opcodes + sum(clue.weight for clue in clues if clue.first <= generation <= clue.last)

    return max(_PREFERRED, key=score)


def _ruled_out(clues: set[_Clue]) -> frozenset[Generation]:
    return frozenset(
        each for each in Generation if any(not clue.first <= each <= clue.last for clue in clues)
    )


def _newest_form(packet: Packet) -> Form:
    """The form that has every field of any generation's."""
    return form_of(Op(opcode_of(packet[0]) or 0).name, max(Generation), size_dwords(packet[0]))


def _clues(packet: Packet) -> Iterator[_Clue]:
    opcode, size = opcode_of(packet[0]) or 0, size_dwords(packet[0])
    if span := _CLUES.get((opcode, size)) or _CLUES.get((opcode, None)):
        yield _Clue(*span, weight=100 if opcode == Op.SET_PREDICATION else 3)
    if (opcode, size) == (Op.RELEASE_MEM, 8) and _newest_form(packet).gcr_order.read(packet):
        yield _Clue(*since(_G.GFX10), weight=3)
    if (opcode, size) == (Op.ACQUIRE_MEM, 8) and _newest_form(packet).pws_ena.read(packet):
        yield _Clue(*since(_G.GFX11), weight=3)
    if (opcode, size) == (Op.EVENT_WRITE, 4) and _newest_form(packet).event.read(packet) == Event.ZPASS_DONE:
        yield _Clue(*until(_G.GFX10_3), weight=10)
    if opcode == Op.SET_CONFIG_REG and _newest_form(packet).register.read(packet) == _GFX6_PRIMITIVE_TYPE:
        yield _Clue(*until(_G.GFX6), weight=10)


def _dbs(sample: list[Packet], named: Chip | None) -> tuple[int, int | None, str]:
    """Guess the DB count and mask, and say from what."""
    dumps, fences = set(), set()
    for packet in sample:
        kind = opcode_of(packet[0]), size_dwords(packet[0])
        if kind not in _QUERY_PACKETS:
            continue
        form = _newest_form(packet)
        event = form.event.read(packet) if kind == (Op.EVENT_WRITE, 4) else None
        if event == Event.PIXEL_PIPE_STAT_CONTROL:
            mask = form.db_mask.read(packet)
            # A full field may mean "all that there are".
            if mask not in (0, 0xFFFF, 0xFFFFFF):
                count = next(count for count in _USUAL_DBS if count >= mask.bit_length())
                return count, mask, "from the mask in PIXEL_PIPE_STAT_CONTROL"
        elif event in (Event.ZPASS_DONE, Event.PIXEL_PIPE_STAT_DUMP) or kind[0] == Op.EVENT_WRITE_ZPASS:
            dumps.add(form.address.read(packet))
        elif event is None and form.value.read(packet) & 0xFFFF_FFFF == _QUERY_FENCE:
            fences.add(form.address.read(packet))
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
