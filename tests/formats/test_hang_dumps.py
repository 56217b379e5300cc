"""The evidence of a hang in each kind of dump, and the jobs of a ring."""

import pytest

from preddbg import Debugger
from preddbg.capture.model import Level
from preddbg.formats.load import read_files
from tests.command_line import preddbg
from tests.formats.dumps import (
    PAD,
    binary,
    call,
    devcoredump_ib,
    devcoredump_ring,
    mesa_lines,
    mesa_section,
    open_bytes,
    open_text,
    said,
    umr_block,
)
from tests.streams import packet

DRAW = packet(0x2D, 3, 2)
IB_DWORDS = 12
HEAD = """**** AMDGPU Device Coredump ****
HWIP: GC[1][0]: v11.0.3.0.0
IP Type: 0 Ring Name: gfx_0.0.0
"""


def ib_of(number):
    return 0x200000 + number * 0x1000


def job(fence, address):
    """The kernel's packets, padded to 256 dwords."""
    packets = [call(address, IB_DWORDS, vmid=3), packet(0x49, 0x514, 1 << 29, 0x400000, 0, fence, 0, 0)]
    return packets + [[PAD]] * (256 - sum(map(len, packets)))


def flat(jobs):
    return [dword for each in jobs for dwords in each for dword in dwords]


RING = flat(job(80 + number, ib_of(number)) for number in range(4))


def registers(rptr, ib=0, left=0):
    values = {
        "RB_RPTR": rptr,
        "IB1_CMD_BUFSZ": IB_DWORDS,
        "IB1_BASE_LO": ib,
        "IB1_BASE_HI": 0,
        "IB1_BUFSZ": left,
    }
    return "".join(f"regCP_{name}   \t {value:#010x}\n" for name, value in values.items())


def coredump(before="", after="", ring=RING):
    return Debugger(open_text(HEAD + before + devcoredump_ring("gfx_0.0.0", ring, 0, 768) + after))


def verdicts(debugger):
    return [each.verdict.label for each in debugger.draws()]


def states(debugger):
    return [each.state for each in debugger.jobs()]


def evidence(debugger):
    return " ".join(str(each.text) for each in debugger.stopped.explanation.chain)


def test_the_cp_registers_beat_a_stale_read_pointer():
    debugger = coredump(registers(260, ib_of(1), left=6), devcoredump_ib(DRAW * 4, ib_of(1)))
    assert (debugger.stopped.submit, debugger.stopped.suspects) == (1, (1, 2))
    assert verdicts(debugger) == ["drawn", "drawn", "unreached", "unreached"]
    assert "BUFSZ" in debugger.draw(3).assumes[0] and "stale" in evidence(debugger)
    assert states(debugger) == ["done", "running", "pending"]
    chip = debugger.trace.chip
    assert (chip.name, chip.db_count, chip.dbs_guessed) == ("navi32", 12, False)


def test_the_cp_may_have_read_on_past_the_job_that_hung():
    debugger = coredump(registers(516, ib_of(2), left=6), devcoredump_ib(DRAW * 4, ib_of(1)))
    assert (debugger.stopped.submit, debugger.stopped.suspects) == (1, (1, 2, 3, 4))
    assert states(debugger) == ["done", "running", "running"]


def test_registers_that_name_a_finished_job_are_overruled():
    debugger = coredump(registers(260, ib_of(0), left=6), devcoredump_ib(DRAW * 4, ib_of(1)))
    assert debugger.stopped.submit == 1 and "The other evidence is believed" in evidence(debugger)


def test_of_jobs_that_share_an_ib_the_registers_pick_one():
    ring = flat(job(80 + number, ib_of(0)) for number in range(4))
    debugger = coredump(registers(516, ib_of(0)), devcoredump_ib(DRAW * 4, ib_of(0)), ring)
    assert (debugger.stopped.submit, len(debugger.draws())) == (2, 4)


def test_with_only_a_read_pointer_nothing_is_ruled_out():
    debugger = coredump()
    assert "in submit 0 or later" in debugger.stopped.why and debugger.stopped.first_not_done is None


@pytest.mark.parametrize(
    ("contents", "draws"),
    [([0] * 12, 0), ([0] * 9 + [0xC00BB904, 8, 0], 0), ([0x3F800000] * 12, 0), (DRAW + [0] * 9, 1)],
)
def test_a_cleared_or_reused_ib_holds_no_packets_and_no_fault(contents, draws):
    debugger = coredump(registers(260), devcoredump_ib(contents, ib_of(1)))
    found = {each.id: each.severity for each in debugger.findings()}
    assert [id for id, severity in found.items() if severity != "note"] == ["GPU-STOPPED"]
    assert "IB-OVERWRITTEN" in found and "cleared or reused" in said(debugger.capture)
    assert len(debugger.draws()) == draws and "TYPE0" not in [each.name for each in debugger.packets()]


def test_a_running_ring_is_no_hang(tmp_path):
    debugger = Debugger(open_bytes(tmp_path, binary([256, 768, 768, *RING]), "amdgpu_ring_gfx"))
    assert (debugger.stopped, states(debugger)) == (None, ["running", "pending"])


def test_the_kernels_log_names_the_job_by_its_fence(tmp_path):
    ring, log = tmp_path / "amdgpu_ring_gfx", tmp_path / "dmesg.txt"
    ring.write_bytes(binary([512, 768, 768, *RING]))
    log.write_text("[ 12.3] amdgpu 0000:0a:00.0: ring gfx timeout, signaled seq=80, emitted seq=82\n")
    debugger = Debugger(read_files([ring, log]))
    assert debugger.jobs()[debugger.stopped.submit].fence == 81
    rows = preddbg("jobs", ring, log, "--json").json["jobs"]
    assert [(row["offset_bytes"], row["vmid"], row["fence"]) for row in rows] == [
        (1024, 3, 81),
        (2048, 3, 82),
    ]
    assert rows[0]["ibs"] == [{"step": 0, "address": "0x201000", "dwords": IB_DWORDS}]
    assert preddbg("info", ring, log, "--json").json["stopped"]["submit"] == 0
    assert preddbg("info", ring, "--json").json["stopped"] is None


@pytest.mark.parametrize(
    ("words", "submits", "remark"),
    [
        ("c0012d00 00000003 00000002", 3, "3 dwords, read as"),
        ("00000001 00000002", 2, "from line 2 of a kernel log"),
    ],
)
def test_hex_in_the_kernels_log_is_read_or_reported(tmp_path, words, submits, remark):
    ring, log = tmp_path / "amdgpu_ring_gfx", tmp_path / "dmesg.txt"
    ring.write_bytes(binary([512, 768, 768, *RING]))
    log.write_text(f"[ 12.3] ring gfx timeout, signaled seq=80, emitted seq=82\n[ 12.4] {words}\n")
    capture = read_files([ring, log])
    assert len(capture.submits) == submits and remark in said(capture)
    assert capture.submits[Debugger(capture).stopped.submit].buffers[0].level is Level.RING


def umr_ring(fences, offset_bytes=0):
    packets = [each for fence in fences for each in job(fence, ib_of(fence % 16))]
    return Debugger(open_text(umr_block(packets, 0, offset_bytes)))


@pytest.mark.parametrize("oldest", [80, 0xFFFF_FFFE])
def test_a_whole_ring_is_ordered_by_its_fences(oldest):
    fences = [oldest + number & 0xFFFF_FFFF for number in range(4)]
    debugger = umr_ring(fences[1:] + fences[:1])
    assert [(each.fence, each.offset_dwords) for each in debugger.jobs()] == list(
        zip(fences, (768, 0, 256, 512), strict=True)
    )
    assert "CAPTURE-GAP" not in [each.id for each in debugger.findings()]


def test_fences_that_do_not_count_up_give_no_order():
    assert all(each.fragment for each in umr_ring([80, 82, 81, 83]).capture.submits)


def test_an_excerpt_keeps_its_place_in_the_ring():
    assert [each.offset_dwords for each in umr_ring([80, 81], 0x1C00).jobs()] == [0x700, 0]


def traced(*notes):
    points = (
        f"c0001000 NOP:\n   Trace point ID: {at}\n   {note}\ncafe{at:04x} \n"
        for at, note in enumerate(notes, 1)
    )
    return mesa_section("main IB", mesa_lines([DRAW]).join(points) + mesa_lines([DRAW]))


LAST = "!!!!! This is the last trace point that was reached by the CP !!!!!"
REACHED, MISSED = (
    "This trace point was reached by the CP.",
    "!!!!! This trace point was NOT reached by the CP !!!!!",
)


@pytest.mark.parametrize(
    ("text", "suspects", "drawn"),
    [
        (traced(REACHED, LAST, MISSED), (2,), 2),
        ("Trace ID: 0\n" + traced(MISSED, MISSED), None, 2),
        ("Trace ID: 2\n" + traced(REACHED, LAST), (2,), 2),
        (traced(REACHED, LAST), None, 2),
    ],
)
def test_mesas_trace_points(text, suspects, drawn):
    debugger = Debugger(open_text(text))
    assert (debugger.stopped and debugger.stopped.suspects) == suspects
    assert verdicts(debugger).count("drawn") == drawn


@pytest.mark.parametrize(
    ("dwords", "summary"),
    [
        (packet(0x28, 0x8100_0002, 0), "load context, compute shader state"),
        (packet(0x28, 0x8000_0000, 0x8000_0000), "load no state; shadow no state"),
        (packet(0x90, 1 << 28), "end the job"),
        (packet(0x34, 0x107, 0x5000, 0, 0, 0), "stream-out buffer 1: save its filled size to 0x5000"),
        (packet(0x34, 0, 0, 0, 4, 0), "stream-out buffer 0: start at byte 16"),
        (
            packet(0x3C, 0x143, 0xE26, 0xE27, 1, 1, 32),
            "write GPU_HDP_FLUSH_REQ, then wait on GPU_HDP_FLUSH_DONE",
        ),
        (packet(0x37, 0, 0xFF1, 0, 1), "HDP_READ_CACHE_INVALIDATE"),
    ],
)
def test_the_kernels_packets_are_put_in_words(dwords, summary):
    debugger = Debugger(open_text(HEAD + devcoredump_ib(dwords)))
    assert debugger.packets()[0].summary == summary
