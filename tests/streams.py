"""Small streams, spelt out in raw dwords so that they owe nothing to our encoder.

A stream is a list of packets, and a packet a list of dwords, None where unknown.
"""

import struct
from dataclasses import replace

from preddbg.capture.inputs import DrawInput, Edits, Inputs, ShaderWrite, StreamOut
from preddbg.capture.memory import Moment, Region
from preddbg.capture.model import Buffer, Capture, Submit
from preddbg.capture.saved import Saved
from preddbg.emulator.run import emulate
from preddbg.pm4.chips import Chip, Generation

GFX7 = Chip("bonaire", Generation.GFX7, 4, 0xF)
GFX9 = Chip("vega10", Generation.GFX9, 4, 0xF)
GFX6 = Chip("tahiti", Generation.GFX6, 4, 0xF)
GFX8 = Chip("polaris11", Generation.GFX8, 4, 0xF)
GFX11 = Chip("phoenix", Generation.GFX11, 4, 0xF)
GFX12 = Chip("navi48", Generation.GFX12, 4, 0xF)
XBOX = Chip("xbox-one", Generation.GFX7, 4, 0xF, console=True)
GUESSED = replace(GFX9, name="gfx9", generation_guessed=True, dbs_guessed=True)

IB = 0x1_0002_0000
IB2 = 0x1_0003_0000
Q = 0x1_0000_1000  # a query slot
P = 0x1_0000_2000  # a predicate word
SCRATCH = 0x1_0000_3000
FENCE = 0x1_0000_4000
VALID = 1 << 63
CLEAR_OP, ZPASS, PRIMCOUNT, BOOL64, BOOL32 = range(5)


class Stated(list):
    """A draw or dispatch packet, with the inputs that go with it."""

    samples = per_db = streamout = writes = None


def packet(opcode, *body):
    return [0xC000_0000 | len(body) - 1 << 16 | opcode << 8, *body]


def split(address):
    return address & 0xFFFF_FFFF, address >> 32


def predicated(dwords):
    dwords = Stated(dwords) if not isinstance(dwords, Stated) else dwords
    dwords[0] |= 1
    return dwords


def draw(samples=None, *, per_db=None, streamout=None, writes=None):
    """`streamout` is (written, needed) for stream 0; `writes` maps addresses to 32-bit values."""
    dwords = Stated(packet(0x2D, 3, 2))
    dwords.samples, dwords.per_db, dwords.streamout, dwords.writes = samples, per_db, streamout, writes
    return dwords


def draw_if(samples=None, **inputs):
    return predicated(draw(samples, **inputs))


def dispatch(writes=None):
    dwords = Stated([0xC003_1502, 1, 1, 1, 1])
    dwords.writes = writes
    return dwords


def multi_draw(most, count_address=None):
    counted = count_address is not None
    return packet(0x2C, 0, 0, 0, counted << 30, most, *split(count_address or 0), 16, 2)


def predicate(op, address, *, action=1, wait=True, more=False, gfx7=False):
    control = action << 8 | (not wait) << 12 | op << 16 | more << 31
    low, high = split(address)
    return packet(0x20, low, control | high) if gfx7 else packet(0x20, control, low, high)


def dump(address):
    return packet(0x46, 0x115, *split(address))


def query(*inside, slot=Q):
    return [dump(slot), *inside, dump(slot + 8)]


def stat_query(*inside, slot=Q):
    """A query by PIXEL_PIPE_STAT_DUMP, which is the only kind from gfx11 on."""
    return [packet(0x46, 0x139, *split(slot)), *inside, packet(0x46, 0x139, *split(slot + 8))]


def streamout_query(*inside, slot=Q):
    return [packet(0x46, 0x320, *split(slot)), *inside, packet(0x46, 0x320, *split(slot + 16))]


def count_control(value):
    return packet(0x69, 1, value)


def write(address, *values, pfp=True, confirm=True):
    return packet(0x37, pfp << 30 | confirm << 20 | 5 << 8, *split(address), *values)


def copy(source, destination, *, wide=False):
    return packet(0x40, 0x0010_0501 | wide << 16, *split(source), *split(destination))


def fill(address, size_bytes, value=0, *, sync=True):
    return packet(0x50, sync << 31 | 2 << 29, value, 0, *split(address), size_bytes)


def dma(source, destination, size_bytes, *, flags=0):
    return packet(0x50, 1 << 31, *split(source), *split(destination), size_bytes | flags)


def cond_exec(address, size_dwords):
    return packet(0x22, *split(address), 0, size_dwords)


def call(address, stream, *, chain=False):
    return packet(0x3F, *split(address), size_of(stream) | chain << 20)


def branch(address, reference, passes, fails=None):
    """Go to `passes` if the 64-bit value equals `reference`. Each arm is (address, size in dwords)."""
    otherwise = (*split(fails[0]), fails[1]) if fails else (0, 0, 0)
    control = 3 << 8 | (2 if fails else 1)
    mask = split(2**64 - 1)
    return packet(
        0x3F, control, *split(address), *mask, *split(reference), *split(passes[0]), passes[1], *otherwise
    )


def fence(address, value, *, flush_l2=False):
    low, high = split(address)
    return packet(0x47, 0x528 | flush_l2 << 17, low, 1 << 29 | high, value, 0)


def release(address, value):
    return packet(0x49, 0x528, 1 << 29, *split(address), value, 0, 0)


def wait(address, value, *, pfp=True, function=3):
    return packet(0x3C, pfp << 8 | 0x10 | function, *split(address), value, 0xFFFF_FFFF, 4)


CLEAR = packet(0x20, 0, 0, 0)
IF_Q = predicate(ZPASS, Q)
IF_P = predicate(BOOL32, P)
COUNT_ON, COUNT_OFF = count_control(0x1100_0102), count_control(1)
CS_FLUSH, PS_FLUSH = packet(0x46, 0x407), packet(0x46, 0x410)
PFP_SYNC = packet(0x42, 0)
WRITE_BACK = packet(0x43, 0x00C0_0000, 0xFFFF_FFFF, 0, 10)  # on PFP
RESET = packet(0x46, 0x3A)


def size_of(stream):
    return sum(map(len, stream))


def words(address, *values, after=False):
    data = struct.pack(f"<{len(values)}I", *(value or 0 for value in values))
    unknown = tuple((index, index + 1) for index, value in enumerate(values) if value is None)
    return Region(address, data, moment=Moment.AFTER if after else Moment.BEFORE, unknown=unknown)


def counters(address, *values, after=False):
    return words(address, *(half for value in values for half in split(value)), after=after)


def zeros(address, size_bytes=256):
    return Region(address, bytes(size_bytes))


def placed(address, stream):
    return words(address, *(dword for dwords in stream for dword in dwords))


def submit(stream, *memory, address=IB, **options):
    return Submit((Buffer(address, size_of(stream)),), (placed(address, stream), *memory), **options)


def inputs_of(stream, address=IB, submit=0):
    draws, writes = [], []
    for dwords in stream:
        if isinstance(dwords, Stated):
            streamout = dwords.streamout and (StreamOut(0, *dwords.streamout),)
            if dwords.samples is not None or dwords.per_db or streamout:
                draws.append(DrawInput(submit, address, 0, None, dwords.samples, dwords.per_db, streamout))
            writes += [
                ShaderWrite(submit, address, at, 4, value) for at, value in (dwords.writes or {}).items()
            ]
        address += 4 * len(dwords)
    return Inputs(False, tuple(draws), tuple(writes))


def capture(stream, *memory, chip=GFX9, edits=None, **options):
    """One submit that runs `stream` at IB. `options` are the Submit's."""
    saved = Saved(edits or Edits())
    return Capture(chip, (submit(stream, *memory, **options),), "test", inputs=inputs_of(stream), saved=saved)


def run(stream, *memory, **options):
    return emulate(capture(stream, *memory, **options))


def outcome(decision):
    """In short: "drawn", "unknown?skipped" with a lean, "skipped!no_wait" with a race."""
    lean = f"?{decision.lean.label}" if decision.lean is not None else ""
    return decision.verdict.label + lean + (f"!{decision.race}" if decision.race else "")


def outcomes(trace):
    return [outcome(trace.work_decision(index)) for index in range(len(trace.work))]


def last(stream, *memory, **options):
    """The outcome of the last piece of work."""
    return outcomes(run(stream, *memory, **options))[-1]


def assumptions(trace):
    return trace.work_decision(len(trace.work) - 1).assumes


def troubles(trace):
    return [incident.kind for incident in trace.incidents]
