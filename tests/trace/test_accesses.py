"""The bytes that each kind of packet reads, by its definition."""

import pytest

from preddbg import Debugger
from tests import streams as s
from tests.streams import SCRATCH, P

ATOMIC_ADD_32, ATOMIC_ADD_64 = 0x0F, 0x2F


@pytest.mark.parametrize(
    ("packet", "size_bytes"),
    [
        (s.predicate(s.BOOL32, P), 4),
        (s.predicate(s.BOOL64, P), 8),
        (s.predicate(s.PRIMCOUNT, P), 32),  # needed and written, at the begin and at the end
        (s.predicate(s.ZPASS, P), 64),  # a begin and an end for each of 4 DBs
        (s.packet(0x1F, *s.split(P), *s.split(SCRATCH)), 64),  # OCCLUSION_QUERY's slot
        (s.packet(0x1F, *s.split(SCRATCH), *s.split(P)), 8),  # and the sum that it adds to
        (s.packet(0x1E, ATOMIC_ADD_32, *s.split(P), 1, 0, 0, 0, 0), 4),
        (s.packet(0x1E, ATOMIC_ADD_64, *s.split(P), 1, 0, 0, 0, 0), 8),
        (s.cond_exec(P, 0), 4),
        (s.wait(P, 0), 4),
        (s.copy(P, SCRATCH, wide=True), 8),
        (s.packet(0x40, 1, *s.split(P), 0x2E40, 0), 4),  # COPY_DATA to a register
        (s.dma(P, SCRATCH, 16), 16),
        (s.dma(P, SCRATCH, 1024), 1024),
        (s.multi_draw(2, P), 4),
    ],
)
def test_the_reads_filter(packet, size_bytes):
    debugger = Debugger(s.capture([packet]))

    def is_read(address):
        return [each.step for each in debugger.packets(f"reads {address:#x}")] == [1]

    edges = (P - 4, P, P + size_bytes - 4, P + size_bytes)
    assert [is_read(address) for address in edges] == [False, True, True, False]


def test_a_skipped_packet_neither_reads_nor_writes():
    accesses = s.run([s.cond_exec(s.FENCE, 6), s.copy(P, SCRATCH)], s.words(s.FENCE, 0)).accesses
    assert not len(accesses.reads(P, 4))
    assert not len(accesses.writes(SCRATCH, 4))
    assert accesses.skipped_writes(SCRATCH, 4).tolist() == [2]


def test_a_faulty_predicate_is_found_by_the_address_that_it_names():
    assert s.run([s.predicate(s.ZPASS, P + 4)]).accesses.reads(P, 64).tolist() == [1]
