"""Reading a journal that is whole, cut off or garbage. These need no compiler."""

import struct
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg.capture.model import Queue
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.formats.native import read_native
from preddbg.record.assembly import NothingRecordedError, assemble
from preddbg.record.folder import JournalFolder
from preddbg.record.hardware import chip_of
from preddbg.record.journal import Entry, Hardware, SpanKind, list_journal

POLARIS = Hardware(130, 0x51, 8, 0, 8, 0xFF, 49, 49)
RAPHAEL = Hardware(149, 0x01, 10, 3, 1, 1, 0, 0)
IB, WORD = 0x10000, 0x20000
# SET_PREDICATION on the 64 bits at WORD, and a predicated DRAW_INDEX_AUTO.
PACKETS = struct.pack("<6I", 0xC0012000, WORD, 0x30100, 0xC0012D01, 3, 2)


def span(kind, address, size_bytes, data=b"", ip=0):
    return struct.pack("<QQIHH", address, size_bytes, kind, ip, 0) + data


def sealed(body):
    return body + struct.pack("<Q", len(body) + sum(struct.unpack_from(f"<{len(body) // 4}I", body)))


def heading(sequence, hardware=POLARIS):
    return struct.pack("<Q10I", 1, 1, sequence, *hardware)


def write_submit(folder, sequence, hardware=POLARIS, ending="done", more=b""):
    """Its draw runs if the sequence number is odd."""
    word = span(SpanKind.MEMORY, WORD, 8, struct.pack("<Q", sequence % 2))
    packets = span(SpanKind.SUBMITTED, IB, 24) + span(SpanKind.PACKETS, IB, 24, PACKETS)
    (folder / f"{sequence}-7.sent").write_bytes(sealed(heading(sequence, hardware) + packets + word + more))
    if ending:
        (folder / f"{sequence}-7.{ending}").write_bytes(sealed(word) if ending == "done" else b"")


def read(folder, last=100):
    return assemble(folder, list_journal(folder), last)


def verdicts(capture):
    return ["DSU"[verdict] for verdict in emulate(capture).work_verdicts]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "x.pdcap.journal"
    folder.mkdir()
    return folder


def test_submits_go_by_time_and_not_by_spelling(folder):
    for sequence in range(12):
        write_submit(folder, sequence)
    assert verdicts(read(folder)) == ["S", "D"] * 6


def test_a_file_cut_anywhere_loses_only_its_own_submit(folder):
    for sequence in range(3):
        write_submit(folder, sequence)
    path = folder / "1-7.sent"
    whole = path.read_bytes()
    for size in range(len(whole)):
        for rest in (b"", bytes(len(whole) - size)):  # a lock-up can leave zeros
            if whole[:size] + rest != whole:
                path.write_bytes(whole[:size] + rest)
                capture = read(folder)
                assert [submit.fragment for submit in capture.submits] == [False, True]
    assert "1 submit that the journal holds only part of." in capture.report.missing


def test_cut_off_memory_from_after_leaves_the_submit_finished(folder):
    write_submit(folder, 0)
    (folder / "0-7.done").write_bytes(b"\1\2\3")
    capture = read(folder)
    assert (verdicts(capture), capture.submits[0].unfinished) == (["S"], False)


def test_a_late_submit_hides_the_memory_of_an_earlier_one(folder):
    write_submit(folder, 0)
    write_submit(folder, 1, ending="late")
    assert verdicts(read(folder)) == ["S", "U"]


def test_a_reset_is_reported(folder):
    write_submit(folder, 0, ending="failed")
    capture = read(folder)
    assert capture.submits[0].unfinished
    assert capture.report.read == ("The kernel gave up on submit 0, as it does when it resets the GPU.",)


def test_one_call_for_two_queues_is_two_submits(folder):
    write_submit(folder, 0, more=span(SpanKind.SUBMITTED, IB, 24, ip=1))
    assert [submit.queue for submit in read(folder).submits] == [Queue.GFX, Queue.COMPUTE]


@pytest.mark.parametrize(("ending", "chip"), [("done", "polaris10"), ("overdue", "raphael")])
def test_of_two_gpus_the_hung_or_the_busier_is_kept(folder, ending, chip):
    write_submit(folder, 0)
    write_submit(folder, 1)
    write_submit(folder, 2, RAPHAEL, ending)
    capture = read(folder)
    assert capture.chip.name == chip
    assert capture.report.missing[-1].endswith("to another GPU.")


def test_older_submits_go_where_a_capture_has_no_room(folder, monkeypatch):
    monkeypatch.setattr("preddbg.record.assembly.MAX_KEPT_BYTES", 100)
    for sequence in range(4):
        write_submit(folder, sequence)
    assert verdicts(read(folder)) == ["S", "D"]


def test_trimming_keeps_the_last_and_the_hung_and_counts_all(folder):
    for sequence in range(9):
        write_submit(folder, sequence, ending="overdue" if sequence in (2, 3) else "done")
    (folder / "notes.txt").touch()
    journal = JournalFolder(folder, last=2)
    journal.trim()
    journal.trim()
    assert [name.sent_ns for name in list_journal(folder).submits] == [2, 7, 8]
    assert journal.submit_count == 9
    assert journal.size_bytes == sum(path.stat().st_size for path in folder.iterdir())
    journal.remove()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("note", "cause"),
    [
        ("other", "not seen to use amdgpu"),
        ("saw-amdgpu", "no graphics or compute work"),
        ("saw-radeon", "amdgpu.cik_support=1"),
        ("saw-user-queues", "AMD_USERQ"),
        ("stopped-28", "No space left on device"),
        ("1-7.sent", "no whole submit"),
    ],
)
def test_an_empty_journal_says_why(folder, note, cause):
    (folder / note).touch()
    with pytest.raises(NothingRecordedError, match=cause):
        read(folder)


@pytest.mark.parametrize(
    ("family", "revision", "major", "name", "generation"),
    [
        (120, 0x15, 7, "bonaire", "gfx7"),
        (143, 0x01, 10, "navi10", "gfx10"),
        (143, 0x29, 10, "navi21", "gfx10.3"),  # older kernels give no minor version
        (145, 0x10, 11, "navi33", "gfx11"),
        (152, 0x51, 12, "navi48", "gfx12"),
        (200, 0x01, 11, "gfx11", "gfx11"),
    ],
)
def test_chips_are_named(family, revision, major, name, generation):
    chip = chip_of(POLARIS._replace(family=family, revision=revision, major=major))
    assert (chip.name, chip.generation.label) == (name, generation)


_DWORDS = st.integers(0, 16) | st.integers(0, 2**32 - 1)
_ADDRESSES = st.sampled_from([IB, WORD, WORD + 8, WORD + 16, 0, 2**48 - 8, 2**64 - 4]) | _DWORDS


@st.composite
def _spans(draw):
    kind = draw(st.sampled_from([*SpanKind, SpanKind.MEMORY, SpanKind.COUNTERS]))
    data = b""
    if kind in (SpanKind.PACKETS, SpanKind.MEMORY):
        data = draw(st.sampled_from([PACKETS, bytes(32), b""]) | st.binary(min_size=16, max_size=16))
    size_bytes = len(data) or draw(st.sampled_from([0, 4, 16, 32, 6, 2**20, 2**64 - 4]))
    return span(kind, draw(_ADDRESSES), size_bytes, data, ip=draw(st.integers(0, 2)))


_BODIES = st.lists(_spans(), max_size=5).map(b"".join)
_SENT = st.tuples(
    st.builds(heading, _DWORDS, st.just(POLARIS) | st.tuples(*[_DWORDS] * 8)),
    st.sampled_from([span(SpanKind.SUBMITTED, IB, 24), b""]),
    _BODIES,
).map(b"".join)
_GARBAGE = st.binary(max_size=80)
_SUBMITS = st.fixed_dictionaries(
    {Entry.SENT: _SENT.map(sealed) | _GARBAGE.map(sealed) | _GARBAGE},
    optional={
        Entry.DONE: _BODIES.map(sealed) | _GARBAGE,
        **dict.fromkeys([Entry.LATE, Entry.OVERDUE, Entry.FAILED], st.just(b"")),
    },
)


@given(st.lists(_SUBMITS, max_size=4))
def test_any_journal_gives_a_capture_that_runs_or_says_that_it_is_empty(tmp_path_factory, submits):
    folder = tmp_path_factory.mktemp("fuzzed")
    for time, files in enumerate(submits):
        for entry, data in files.items():
            (folder / f"{time}-7.{entry}").write_bytes(data)
    with suppress(NothingRecordedError):
        saved = JournalFolder(folder, last=3).save(folder / "x.pdcap")
        assert len(emulate(read_native(folder / "x.pdcap")).capture.submits) == len(saved.submits) > 0


def test_a_journal_outlasts_a_failed_save(folder):
    write_submit(folder, 0)
    with pytest.raises(PreddbgError, match=r"cannot be saved: .* The journal is kept\. .*--finish"):
        JournalFolder(folder, last=3).finish(folder / "absent" / "x.pdcap")
    assert len(read(folder).submits) == 1
