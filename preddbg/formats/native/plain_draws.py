"""Decode the usual entries of `inputs.draws` in bulk. They are nearly all of a large manifest."""

import re

import msgspec
from msgspec import Struct

from preddbg.capture.inputs import DrawInput
from preddbg.formats.native.entries import Count

_PLAIN_ADDRESSES = re.compile(r"0x[0-9a-f]{1,12}+(?:,0x[0-9a-f]{1,12}+)*+")


class _PlainDraw(Struct, forbid_unknown_fields=True, gc=False):
    submit: Count
    packet: str
    element: Count = 0
    run: Count | None = None
    samples: Count | None = None


_decode = msgspec.json.Decoder(list[_PlainDraw]).decode


def plain_draws(array: bytes) -> list[DrawInput] | None:
    """Give None unless each entry states no more than a total, and spells its address as we do."""
    try:
        entries = _decode(array)
        if not _PLAIN_ADDRESSES.fullmatch(",".join([each.packet for each in entries])):
            return None
        return [
            DrawInput(each.submit, int(each.packet, 16), each.element, each.run, each.samples)
            for each in entries
        ]
    except (msgspec.DecodeError, ValueError):
        return None
