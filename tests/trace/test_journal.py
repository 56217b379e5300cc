"""The journal's look-up of many dwords at once, against a plain list of writes."""

from hypothesis import given
from hypothesis import strategies as st

from preddbg.trace.decisions import ALWAYS, Write
from preddbg.trace.engines import Writer
from preddbg.trace.journal import Journal

WRITES = st.lists(st.tuples(st.integers(0, 12), st.integers(1, 8), st.booleans()), max_size=8)


@given(WRITES, st.integers(0, 8), st.integers(0, 12), st.integers(1, 4))
def test_each_dword_has_the_last_of_the_first_writes_that_covers_it(writes, count, first, wanted):
    journal = Journal()
    for step, (start, size, is_range) in enumerate(writes):
        write = Write(2 * step + 1, 4 * start, size, Writer.ME, (0,), ALWAYS)
        if is_range:
            journal.add_range(write)
        else:
            journal.add(write, range(4 * start, 4 * (start + size), 4))
    count, dwords = min(count, len(writes)), range(first, first + wanted)
    expected = [
        max(
            (at for at, (start, size, _) in enumerate(writes[:count]) if 0 <= dword - start < size),
            default=-1,
        )
        for dword in dwords
    ]
    assert journal.latest_each([4 * dword for dword in dwords], count) == expected
