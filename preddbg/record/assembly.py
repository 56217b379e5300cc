"""Make a Capture from a journal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from preddbg.capture.clues import Clue, ClueKind
from preddbg.capture.model import Buffer, Capture, Queue, Report, Submit
from preddbg.errors import PreddbgError
from preddbg.formats.limits import MAX_CAPTURE_REGIONS, MAX_MEMORY_BYTES, MIB
from preddbg.plain_text import counted
from preddbg.progress import Progress, part, unwatched
from preddbg.record.hardware import chip_of
from preddbg.record.journal import (
    MAX_TAKEN_BYTES,
    WAIT_MS,
    Entry,
    JournalSubmit,
    Listing,
    Name,
    Note,
    SpanKind,
    first_hung,
    has_finished,
    has_hung,
    read_submit,
)
from preddbg.record.regions import AddressSpace, of_kind

MAX_KEPT_BYTES = MAX_MEMORY_BYTES // 2
_MAX_KEPT_SPANS = MAX_CAPTURE_REGIONS // 4  # a span can become several regions
_VMID_COUNT = 256
_ONLY_ADDRESSES = (SpanKind.SUBMITTED, SpanKind.COUNTERS, SpanKind.WRITTEN, SpanKind.AWAITED)

_ONE_AT_A_TIME = "Recording ran one submit at a time, which hides any race between submits or with the CPU."
_USER_QUEUES = "The program uses user queues, whose work never passes the kernel. Unset AMD_USERQ."


class NothingRecordedError(PreddbgError):
    """The journal holds no whole submit."""


def assemble(folder: Path, listing: Listing, last: int, progress: Progress = unwatched) -> Capture:
    """Make a capture of the last submits, and of the first one that hung."""
    journal, omissions = _read_latest(folder, listing, last, part(progress, 0, 0.5))
    if not journal:
        raise NothingRecordedError(_why_nothing(listing))
    hardware = _main_gpu(journal).hardware
    kept = [each for each in journal if each.hardware == hardware]
    if len(kept) < len(journal):
        omissions.append(f"{counted(len(journal) - len(kept), 'submit')} to another GPU.")
    submits: list[Submit] = []
    origins: list[JournalSubmit] = []
    for origin, submit in _submits(kept, part(progress, 0.5, 1)):
        submits.append(submit)
        origins.append(origin)
    return Capture(
        chip=chip_of(hardware),
        submits=tuple(submits),
        about="Recorded from a running program.",
        driver="amdgpu",
        clues=tuple(_clues(origins)),
        assumes=(_ONE_AT_A_TIME,) if any(Entry.DONE in each.entries for each in kept) else (),
        report=Report(
            read=tuple(_endings(origins)),
            missing=(*_lost_submits(kept, listing), *omissions, *_lost_memory(origins)),
        ),
    )


def _read_latest(
    folder: Path, listing: Listing, last: int, progress: Progress
) -> tuple[list[JournalSubmit], list[str]]:
    """Read back from the newest submit, as far as a capture has room. Say what is left out."""
    names = [name for name, entries in listing.submits.items() if Entry.SENT in entries][-last:]
    if hung := first_hung(listing):
        names = [*(name for name in names if name != hung), hung]
    read: dict[Name, JournalSubmit] = {}
    omissions = []
    size_bytes = span_count = damaged = 0
    for done, name in enumerate(reversed(names)):
        progress(done / len(names))
        submit = read_submit(folder, name, listing.submits[name])
        if submit is None:
            damaged += 1
            continue
        spans = [span for span in (*submit.before, *submit.after) if span.kind not in _ONLY_ADDRESSES]
        size_bytes += sum(min(span.size_bytes, MAX_TAKEN_BYTES) for span in spans)
        span_count += len(spans)
        if size_bytes > MAX_KEPT_BYTES or span_count > _MAX_KEPT_SPANS:
            limits = f"{MAX_KEPT_BYTES // MIB} MB or {_MAX_KEPT_SPANS:,} pieces of memory"
            omissions.append(f"Older submits, since a recording holds at most {limits}.")
            break
        read[name] = submit
    if damaged:
        omissions.append(f"{counted(damaged, 'submit')} that the journal holds only part of.")
    return [read[name] for name in sorted(read)], omissions


def _main_gpu(journal: Sequence[JournalSubmit]) -> JournalSubmit:
    """A capture has one chip. Pick a submit of the one that hung, or else of the one with most packets."""
    packet_bytes = Counter[object]()
    for submit in journal:
        packet_bytes[submit.hardware] += sum(
            span.size_bytes for span in of_kind(submit.before, SpanKind.PACKETS)
        )
    return max(journal, key=lambda each: (has_hung(each.entries), packet_bytes[each.hardware]))


def _submits(journal: Sequence[JournalSubmit], progress: Progress) -> Iterator[tuple[JournalSubmit, Submit]]:
    vmids: dict[tuple[int, int], int] = {}
    spaces = [AddressSpace(vmid) for vmid in range(_VMID_COUNT)]
    next_sequences: dict[tuple[int, int], int] = {}
    for done, origin in enumerate(journal):
        progress(done / len(journal))
        # Devices can share a number, as each submit lists all the memory that it needs.
        space = spaces[vmids.setdefault(origin.device, len(vmids) % _VMID_COUNT)]
        follows_gap = origin.sequence != next_sequences.get(origin.device, 0)
        next_sequences[origin.device] = origin.sequence + 1
        if follows_gap:
            space.forget()
        whole = Submit(
            buffers=(),
            memory=space.regions(origin),
            fragment=follows_gap,
            unfinished=not has_finished(origin.entries),
        )
        ibs = list(of_kind(origin.before, SpanKind.SUBMITTED))
        for queue in Queue:  # one call can hold IBs for several
            buffers = tuple(
                Buffer(ib.address, ib.size_bytes // 4, vmid=space.vmid, flags=ib.flags)
                for ib in ibs
                if ib.queue is queue
            )
            if buffers:
                yield origin, replace(whole, buffers=buffers, queue=queue)


def _clues(origins: Sequence[JournalSubmit]) -> Iterator[Clue]:
    """A submit that was only in flight when the program ended is no sign of a hang."""
    for index, origin in enumerate(origins):
        if has_hung(origin.entries):
            yield Clue(ClueKind.RESET if Entry.FAILED in origin.entries else ClueKind.OVERDUE, index)


# ---- The report ----


def _endings(origins: Sequence[JournalSubmit]) -> Iterator[str]:
    """Say what was seen of the first submit that hung, or else of the first that did not finish."""
    unfinished = [index for index, each in enumerate(origins) if not has_finished(each.entries)]
    if not unfinished:
        return
    index = next((index for index in unfinished if has_hung(origins[index].entries)), unfinished[0])
    submit = origins[index]
    if Entry.FAILED in submit.entries:
        yield f"The kernel gave up on submit {index}, as it does when it resets the GPU."
    elif Entry.OVERDUE in submit.entries:
        yield f"Submit {index} was still running {WAIT_MS} ms after it was sent."
    else:
        yield f"The recording ends with submit {index} in flight, which alone does not mean that it hung."
    for word in of_kind(submit.before, SpanKind.AWAITED):
        yield (
            f"Submit {index} waits for the word at {word.address:#x}, which the CPU or another queue "
            "had yet to write when it was sent."
        )


def _lost_submits(journal: Sequence[JournalSubmit], listing: Listing) -> Iterator[str]:
    totals = {each.device: each.sequence + 1 for each in journal}
    if (earlier := sum(totals.values()) - len(journal)) > 0:
        yield f"{counted(earlier, 'earlier submit')}."
    if listing.why_stopped:
        yield f"Any later submits. {listing.why_stopped}"
    if Note.USER_QUEUES in listing.notes:
        yield _USER_QUEUES


def _lost_memory(origins: Sequence[JournalSubmit]) -> Iterator[str]:
    def count(kind: SpanKind) -> int:
        return sum(any(of_kind((*each.before, *each.after), kind)) for each in origins)

    unsettled = sum(
        any(of_kind(each.before, SpanKind.UNSETTLED))
        or (Entry.LATE in each.entries and any(of_kind(each.before, SpanKind.MEMORY)))
        for each in origins
    )
    if unsettled:
        yield (
            f"The memory of {counted(unsettled, 'submit')}, which ran beside other work, waited for the CPU "
            f"or took over {WAIT_MS} ms."
        )
    if unreadable := count(SpanKind.UNREADABLE):
        yield f"Some memory of {counted(unreadable, 'submit')}, which is unmapped or out of the CPU's reach."
    if generated := count(SpanKind.GENERATED):
        yield f"IBs of {counted(generated, 'submit')} that the GPU wrote as it ran."


def _why_nothing(listing: Listing) -> str:
    if listing.why_stopped:
        cause = listing.why_stopped
    elif listing.submits:
        cause = "The journal holds no whole submit."
    elif Note.USER_QUEUES in listing.notes:
        cause = _USER_QUEUES
    elif Note.AMDGPU in listing.notes:
        cause = "The program opened the Radeon, but sent it no graphics or compute work."
    elif Note.RADEON in listing.notes:
        cause = (
            "This card runs on the older `radeon` kernel driver. To use amdgpu, boot with "
            "radeon.si_support=0 radeon.cik_support=0 amdgpu.si_support=1 amdgpu.cik_support=1."
        )
    else:
        cause = (
            "The program was not seen to use amdgpu. It may draw on another GPU or in software, be 32-bit, "
            "run in a sandbox such as Flatpak, or be a launcher that hands over to another process."
        )
    return f"nothing was recorded. {cause}"
