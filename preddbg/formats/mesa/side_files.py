"""What Mesa says of the device and its memory: gpu_info.log, bo_ranges.log, vm_fault.log, ddebug's header."""

import re
from collections.abc import Sequence
from dataclasses import replace

from preddbg.capture.memory import ADDRESS_MASK
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.device import Device
from preddbg.formats.dump import Dump
from preddbg.formats.limits import MAX_DBS
from preddbg.plain_text import counted
from preddbg.pm4.chip_table import known_chip

SIDE_FILES = ("gpu_info.log", "bo_ranges.log", "vm_fault.log")

_SETTING = re.compile(r"^[ \t]*+(\w{1,40}) = (\w{1,40})[ \t]*$", re.MULTILINE)
_DEVICE_NAME = re.compile(r"Device name: ([^\n]{1,200})")
_GFX_BLOCK = re.compile(r"IP GFX +(\d{1,2})\.(\d{1,2})")
_GFX_NAME = re.compile(r"gfx(1\d)(\d)\w*", re.IGNORECASE)
_RANGE = re.compile(r"VA=([0-9a-f]{16})-([0-9a-f]{16}), handle=")
_FAULT = re.compile(r"Failing VM page: (0x[0-9a-f]{1,16})")


def detects(dump: Dump) -> bool:
    return any(mark in dump.text for mark in ("_render_backends = ", ", handle=", "Failing VM page:"))


def read(dumps: Sequence[Dump], builder: CaptureBuilder) -> None:
    """Add to the submits that are already read. These files stay out of the Source."""
    if not builder.submits:
        raise dumps[0].error("this is a side file of a RADV hang report. Open its folder, or trace.log")
    for dump in dumps:
        if read_device(dump.text, builder.device):
            builder.read.append(f"The chip is taken from {dump.name}.")
        ranges = [(int(start, 16), int(end, 16)) for start, end in _RANGE.findall(dump.text)]
        if ranges:
            mapped = tuple((start & ADDRESS_MASK, end - start & ADDRESS_MASK) for start, end in ranges)
            builder.submits[:] = [replace(submit, mapped=mapped) for submit in builder.submits]
            builder.read.append(
                f"The addresses of {counted(len(mapped), 'buffer')} are taken from {dump.name}."
            )
        if fault := _FAULT.search(dump.text):
            builder.note_page_fault(int(fault[1], 16), "driver")


def read_device(text: str, device: Device) -> bool:
    """Take what a text states of the device, and tell whether it states anything."""
    before = replace(device)
    settings = dict(reversed(_SETTING.findall(text))) if "_render_backends = " in text else {}
    described = _DEVICE_NAME.search(text)
    # The chip's own name follows the marketing name.
    names = [settings.get("name", ""), *reversed(re.findall(r"\w+", described[1] if described else ""))]
    for name in names:
        if version := _GFX_NAME.fullmatch(name):
            device.set_version(int(version[1]), int(version[2]))
        elif not known_chip(name):
            continue
        device.name = name.lower()
        break
    if settings and (block := _GFX_BLOCK.search(text)):
        device.set_version(int(block[1]), int(block[2]))
    numbers = {
        key: int(value, 0) for key, value in settings.items() if re.fullmatch(r"0|[1-9]\d*|0x[\da-f]+", value)
    }
    db_count = numbers.get("max_render_backends", numbers.get("num_render_backends", 0))
    if 0 < db_count <= MAX_DBS:
        device.db_count = db_count
        device.db_mask = numbers.get("enabled_rb_mask", 0) & (1 << db_count) - 1 or None
    device.pfp_feature = numbers.get("pfp_fw_feature", device.pfp_feature)
    device.me_feature = numbers.get("me_fw_feature", device.me_feature)
    if "has_32bit_predication" in numbers:
        device.has_bool32 = bool(numbers["has_32bit_predication"])
    return device != before
