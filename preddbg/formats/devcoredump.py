"""The text that amdgpu leaves in /sys/class/drm/card<N>/device/devcoredump/data after a reset."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from preddbg.capture.clues import Clue, ClueKind
from preddbg.capture.memory import ADDRESS_MASK
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.device import Device
from preddbg.formats.dump import Dump
from preddbg.formats.ring import IbPool, add_pending, add_uncalled, is_ring_size, ring_queue
from preddbg.formats.ring_jobs import Fetch, Timeout
from preddbg.formats.text import GAP
from preddbg.formats.words import Words
from preddbg.plain_text import counted

_RING_NAME = re.compile(r"\s*ring name: (\S{1,64})")
_POINTERS = re.compile(
    r"Rptr: 0x([0-9a-f]{1,16}) +Wptr: 0x([0-9a-f]{1,16}) +RB mask: (?:0x)?([0-9a-f]{1,8})", re.IGNORECASE
)
_RING_DWORD = re.compile(r"\s*0x([0-9a-f]{1,8})\s+0x([0-9a-f]{1,8})\s*$", re.IGNORECASE)
_IB = re.compile(r"\s*IB #\d+ 0x([0-9a-f]{1,16}) (\d{1,7}) dw", re.IGNORECASE)
_IB_DWORD = re.compile(r"\s*0x([0-9a-f]{8})\s*(?=$|//|/\*|[#;])", re.IGNORECASE)
_FIRST_WORDS = re.compile(r"\*{4}\sAMDGPU\sDevice\sCoredump|ring\sname:\s|IB\s#\d+\s0[xX]")
_SOME_DWORD = re.compile(r"0x[0-9a-f]{8}\b", re.IGNORECASE)
_TIMED_OUT = re.compile(r"Ring Name: (\S{1,64})")
_VERSION = re.compile(r"HWIP: GC\[\d+\]\[\d+\]: v(\d{1,2})\.(\d{1,2})(?:\.(\d{1,2}))?")
_CP_REGISTER = re.compile(r"(?:reg|mm)CP_(RB_RPTR|IB1_\w{1,12})\s+0[xX]([0-9a-fA-F]{1,8})\b")
_FAMILY = re.compile(r"SOC Family: (\d{1,3})\b")
_FEATURE = re.compile(r"\b(PFP|ME) feature version: (\d{1,4})")
_FAULT = re.compile(r"Faulty page starting at address: 0x([0-9a-f]{1,16})", re.IGNORECASE)

_FIRST_GFX_RING = ("gfx", "gfx_0.0.0")  # the one that the CP registers of the dump belong to

# By GC version (Linux's Documentation/gpu/amdgpu). Those that two chips share are left out.
_CHIPS = {
    "9.0.1": "vega10",
    "9.1.0": "raven",
    "9.2.1": "vega12",
    "9.2.2": "raven2",
    "9.3.0": "renoir",
    "9.4.0": "vega20",
    "10.1.1": "navi14",
    "10.1.2": "navi12",
    "10.1.10": "navi10",
    "10.3.0": "navi21",
    "10.3.1": "vangogh",
    "10.3.2": "navi22",
    "10.3.3": "rembrandt",
    "10.3.4": "navi23",
    "10.3.5": "navi24",
    "10.3.6": "raphael",
    "10.3.7": "mendocino",
    "11.0.0": "navi31",
    "11.0.1": "phoenix",
    "11.0.2": "navi33",
    "11.0.3": "navi32",
    "11.5.0": "strix1",
    "11.5.1": "strix_halo",
    "11.5.2": "krackan1",
    "12.0.0": "navi44",
    "12.0.1": "navi48",
}

# amdgpu_drm.h's AMDGPU_FAMILY_*. 143 covers both gfx10 and gfx10.3.
_FAMILIES = {
    (6, 0): (110,),
    (7, 0): (120, 125),
    (8, 0): (130, 135),
    (9, 0): (141, 142),
    (10, 1): (143,),
    (10, 3): (144, 146, 149, 151),
    (11, 0): (145, 148, 150, 154),
    (12, 0): (152,),
}


@dataclass(slots=True)
class _Ring:
    name: str
    words: Words
    rptr: int = 0
    wptr: int = 0
    size_dwords: int = 0


def detects(dump: Dump) -> bool:
    text = dump.text
    has_ring = re.search(r"RB\smask:", text) and re.search(r"ring\sname:", text)
    return bool(has_ring or re.search(r"AMDGPU\sDevice\sCoredump", text))


def read(dumps: Sequence[Dump], builder: CaptureBuilder) -> None:
    for dump in dumps:
        _read(builder.quote(dump, _FIRST_WORDS), builder)


def _read(dump: Dump, builder: CaptureBuilder) -> None:
    rings, ibs = _parse(dump, builder)
    _read_device(dump.text, builder.device)
    timed_out = match[1] if (match := _TIMED_OUT.search(dump.text)) else None
    usable = [ring for ring in rings if ring_queue(ring.name) and any(ring.words.values)]
    ring = min(usable, key=lambda each: (each.name != timed_out, each.rptr == each.wptr), default=None)
    if timed_out and not ring_queue(timed_out):
        if ring is None:
            raise dump.error(
                f"the ring that timed out, {timed_out}, does not run PM4, and no other is listed"
            )
        builder.missing.append(f"The ring that timed out, {timed_out}, does not run PM4, so it is not shown.")
        ibs = []
    before = len(builder.submits)
    pool = IbPool(ibs)
    if ring:
        which = "timed out" if ring.name == timed_out else "is shown"
        builder.read.append(
            f"An amdgpu devcoredump with {counted(len(ibs), 'IB')}. Ring {ring.name} {which}."
        )
        builder.grow(ring.words, ring.size_dwords)
        add_pending(
            builder,
            ring.words.region(0),
            rptr=ring.rptr,
            wptr=ring.wptr,
            queue=ring_queue(ring.name),
            ibs=pool,
            timeout=_timeout(dump.text, ring.name, ibs) if ring.name == timed_out else None,
        )
        builder.guessed.append("Some kernels copy the ring when the file is read, so it may show later work.")
    add_uncalled(builder, pool, ring_queue(timed_out or ""), were_sent=True)
    if len(builder.submits) == before:
        raise dump.error("this devcoredump holds no commands. Newer kernels add the rings to it")
    if timed_out and ibs and not ring:
        builder.clues.append(Clue(ClueKind.HANG_REPORT, len(builder.submits) - 1))
    if (fault := _FAULT.search(dump.text)) and int(fault[1], 16):
        builder.note_page_fault(int(fault[1], 16), "kernel")
    builder.driver = "amdgpu"


def _timeout(text: str, ring_name: str, ibs: list[Words]) -> Timeout:
    addresses = frozenset(ib.address or 0 for ib in ibs)
    if ring_name not in _FIRST_GFX_RING:
        return Timeout(addresses)
    values = {name: int(value, 16) for name, value in reversed(_CP_REGISTER.findall(text))}
    # A block that is powered off or hung reads as all ones.
    known = {name: value for name, value in values.items() if value != 0xFFFF_FFFF}
    fetch = None
    if known.keys() >= {"IB1_BASE_LO", "IB1_BASE_HI", "IB1_CMD_BUFSZ", "IB1_BUFSZ"}:
        address = (known["IB1_BASE_HI"] << 32 | known["IB1_BASE_LO"]) & ADDRESS_MASK & ~3
        fetch = Fetch(address, known["IB1_CMD_BUFSZ"], known["IB1_BUFSZ"])
    was_reset = not any(known.values())
    return Timeout(addresses, None if was_reset else known.get("RB_RPTR"), fetch)


def _parse(dump: Dump, builder: CaptureBuilder) -> tuple[list[_Ring], list[Words]]:
    rings: list[_Ring] = []
    ibs: dict[Words, int] = {}  # to the stated size
    ib = None
    for number, line in dump.lines():
        if (match := _RING_DWORD.match(line)) and rings:
            ring, index = rings[-1], int(match[1], 16) // 4
            if index == len(ring.words) < ring.size_dwords:
                ring.words.append(int(match[2], 16), number)
            elif index < ring.size_dwords:
                builder.grow(ring.words, index + 1)
                ring.words.put(index, int(match[2], 16), number)
        elif ib is not None and (match := _IB_DWORD.match(line)):
            ib.append(int(match[1], 16), number)
        elif match := _IB.match(line):
            ib = builder.new_words(int(match[1], 16) & ADDRESS_MASK & ~3)
            ibs[ib] = int(match[2])
        elif match := _RING_NAME.match(line):
            rings.append(_Ring(match[1], builder.new_words()))
        elif (match := _POINTERS.search(line)) and rings and not rings[-1].size_dwords:
            rptr, wptr, mask = (int(group, 16) for group in match.groups())
            if is_ring_size(mask + 1):
                rings[-1] = _Ring(rings[-1].name, rings[-1].words, rptr & mask, wptr & mask, mask + 1)
        elif GAP.match(line):
            ib = None  # the lines of an IB have no offsets, so those after a gap cannot be placed
        elif _SOME_DWORD.search(line) and ibs and (ib is None or len(ib) < ibs[ib]):
            builder.leave_out(dump, number)
            ib = None
            continue
        if match:
            dump.excerpt.keep(number, match[0])
    printed = [ib for ib in ibs if len(ib)]
    for ib in printed:
        builder.grow(ib, ibs[ib])
    return rings, printed


def _read_device(text: str, device: Device) -> None:
    if family := _FAMILY.search(text):
        for version, families in _FAMILIES.items():
            if int(family[1]) in families:
                device.set_version(*version)
    if block := _VERSION.search(text):
        device.set_version(int(block[1]), int(block[2]))
        device.name = _CHIPS.get(".".join(block.groups("")), device.name)
    features = {engine: int(number) for engine, number in _FEATURE.findall(text[:100_000])}
    device.pfp_feature = features.get("PFP") or None
    device.me_feature = features.get("ME") or None
