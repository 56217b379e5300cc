"""Makes a Capture of some of a run's steps. It holds only what they need, and none of the user's words."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from preddbg.capture.inputs import Arrival, DrawInput, EditRecord, Edits, Inputs, ShaderWrite, WordEdit
from preddbg.capture.memory import Region, region_of
from preddbg.capture.model import Buffer, Capture, PacketAddress, RegisterHint, Submit
from preddbg.capture.saved import Saved
from preddbg.capture.source import Call, Label, LabelKind, WorkKind
from preddbg.d3d11x.lowering.lower import RECONSTRUCTION
from preddbg.debugger.shrinking.goals import Goal
from preddbg.debugger.shrinking.layout import Block, Layout, LayoutError, Packets
from preddbg.debugger.shrinking.memory import Fact, Facts, Listed, joined
from preddbg.pm4.opcodes import DISPATCH_OPS, DRAW_OPS
from preddbg.progress import Progress, tracked
from preddbg.trace.locations import vmid_of
from preddbg.trace.steps import Entry
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import UNREACHED

_MORE_ASSUMED = "The original rests on assumptions of its own, which are left out since they name its source."


@dataclass(frozen=True, slots=True)
class Rebuilt:
    """A smaller capture, and how it relates to the run that it was cut from."""

    capture: Capture
    place: PacketAddress | None  # of the goal's step
    facts: tuple[Fact, ...]


class Rebuilder:
    """Makes smaller captures from one run."""

    def __init__(self, trace: Trace, goal: Goal, facts: Facts) -> None:
        self._trace = trace
        self._facts = facts
        self._goal_step = goal.step
        self._keeps_clues = goal.subject == "GPU-STOPPED"
        self._keeps_mapped = goal.subject == "MEM-UNMAPPED"
        self._packets = Packets(
            trace,
            last_element=None if goal.element is None else (goal.step, goal.element),
            named=[goal.step, *goal.named_steps] if goal.element is None else [],
        )
        capture = trace.capture
        self._stated: defaultdict[tuple[int, int], list[tuple[ShaderWrite | Arrival, bool]]] = defaultdict(
            list
        )
        for write in capture.inputs.shader_writes:
            self._stated[write.submit, write.packet].append((write, False))
        for edit in (each for each in capture.saved.edits if isinstance(each, ShaderWrite | Arrival)):
            self._stated[edit.submit, edit.packet].append((edit, True))
        self._rivals = defaultdict(list)
        for rival in (rival for call in capture.calls for rival in call.rivals):
            self._rivals[rival.submit, rival.packet].append(rival)
        self._out_of_reach = {kind: capture.out_of_reach(kind) for kind in (WorkKind.DRAW, WorkKind.DISPATCH)}

    def build(self, steps: Sequence[int], forgotten: Collection[Fact], progress: Progress) -> Rebuilt:
        """Raise LayoutError if the steps cannot be laid out."""
        trace = self._trace
        reads = {span for step in tracked(steps, progress) for span in self._facts.read_by(step)}
        writes = {span for step in tracked(steps, progress) for span in trace.accesses.written_by(step)}
        layout = Layout(self._packets, steps, avoided=reads | writes, progress=progress)
        submits = sorted({block.visit.submit for block in layout.blocks})
        if not submits:
            raise LayoutError
        numbers = {old: new for new, old in enumerate(submits)}
        places = {
            step: PacketAddress(numbers[trace.steps.visit(step).submit], address)
            for step, address in layout.addresses.items()
        }
        facts = {key: words for key, words in self._facts.of(steps, submits).items() if key not in forgotten}
        gaps = {
            trace.steps.visit(step).submit for step in steps if trace.steps.visit(step).entry is Entry.IMPLIED
        }
        if trace.capture.submits[0].fragment:
            gaps.add(submits[0])
        blocks, memory = defaultdict(list), defaultdict(list)
        for block in layout.blocks:
            blocks[block.visit.submit].append(block)
        for key, words in facts.items():
            if isinstance(key, Listed) and words:
                memory[key.submit].append(words)
        stated = list(self._statements(places, joined(reads)))
        edits: list[EditRecord] = [each for each, is_edit in stated if is_edit]
        edits += [key for key in facts if isinstance(key, WordEdit)]
        capture = Capture(
            trace.chip,
            tuple(
                self._submit(each, blocks[each], memory[each], is_fragment=each in gaps) for each in submits
            ),
            name="reproducer",
            inputs=Inputs(
                trace.capture.inputs.complete,
                tuple(self._draws(places)),
                tuple(each for each, is_edit in stated if isinstance(each, ShaderWrite) and not is_edit),
            ),
            stopped_at=self._stopped_at(places),
            calls=tuple(self._calls(places)),
            assumes=self._assumes(),
            saved=Saved(Edits(tuple(edits))),
        )
        if self._keeps_clues:
            capture = self._with_clues(capture, places, numbers)
        place, visit = places.get(self._goal_step), trace.steps.visit(self._goal_step)
        if (
            visit.entry is Entry.IMPLIED and visit.submit in numbers
        ):  # a gap between submits, or an implied call
            place = PacketAddress(numbers[visit.submit], visit.address)
        return Rebuilt(self._with_marks(capture, places), place, tuple(facts))

    def _submit(self, index: int, blocks: list[Block], memory: list[Region], *, is_fragment: bool) -> Submit:
        old = self._trace.capture.submits[index]
        flags = {buffer.address: buffer.flags for buffer in old.buffers}
        buffers = (
            Buffer(
                block.address,
                len(block.dwords),
                block.visit.level,
                vmid=vmid_of(block.visit.location),
                flags=flags.get(block.visit.address, 0),
                level_known=block.visit.level_known,
                size_stated=block.visit.size_stated,
            )
            for block in blocks
            if block.is_submitted
        )
        mapped = old.mapped if self._keeps_mapped else None
        regions = (*memory, *(region_of(block.address, block.dwords) for block in blocks))
        return replace(old, buffers=tuple(buffers), memory=regions, fragment=is_fragment, mapped=mapped)

    def _draws(self, places: dict[int, PacketAddress]) -> Iterator[DrawInput]:
        """The counts as they ran, so with the what-ifs laid over them."""
        work = self._trace.work
        for step, place in places.items():
            for index in self._packets.work_at(step):
                if stated := work.inputs[index]:
                    yield structs.replace(stated, submit=place.submit, packet=place.address, run=None)

    def _statements(
        self, places: dict[int, PacketAddress], reads: Collection[tuple[int, int]]
    ) -> Iterator[tuple[ShaderWrite | Arrival, bool]]:
        """The stores and arrivals that are stated for these packets, each with whether it is a what-if."""
        trace = self._trace
        harmless = [
            kind
            for kind, ranges in self._out_of_reach.items()
            if ranges and reads and all(any(address in each for each in ranges) for address, _ in reads)
        ]
        for step, place in places.items() if self._stated or harmless else ():
            work = trace.work.at(step)
            stores_nothing = bool(work) and trace.work.kind(work[0]) in harmless
            has_stores = False
            for each, is_edit in self._stated.get(self._key(step), ()):
                if each.run is not None and each.run != trace.run_of(step):
                    continue
                moved = structs.replace(each, submit=place.submit, packet=place.address, run=None)
                if isinstance(moved, Arrival):
                    yield moved, is_edit
                    continue
                stores_nothing |= not is_edit or not moved.size_bytes
                for store in _parts_read(moved, reads):
                    has_stores |= not is_edit
                    yield store, is_edit
            if stores_nothing and not has_stores and not trace.capture.inputs.complete:
                yield ShaderWrite(place.submit, place.address, address=0, size_bytes=0, value=None), False

    def _calls(self, places: dict[int, PacketAddress]) -> Iterator[Call]:
        """Only a call makes a DMA work, or a read a rival's. These have none of the script's text."""
        trace = self._trace
        for step, place in places.items() if trace.capture.calls else ():
            work = trace.work.at(step)
            kind = trace.work.kind(work[0]) if work else None
            if kind is _own_kind(int(trace.steps.opcode_column[step])):
                kind = None
            rivals = tuple(
                replace(each, submit=place.submit, packet=place.address, writer=0, writer_submit=None)
                for each in self._rivals.get(self._key(step), ())
            )
            if kind or rivals:
                yield Call(
                    place.address,
                    size_dwords=0,
                    line=0,
                    name="",
                    text="",
                    kind=kind,
                    work_address=place.address if kind else None,
                    submit=place.submit,
                    rivals=rivals,
                )

    def _stopped_at(self, places: dict[int, PacketAddress]) -> PacketAddress | None:
        trace = self._trace
        for stop in trace.stops:
            own = [step for step in places if trace.turns.queue_at(step) == stop.queue]
            reached = [step for step in own if stop.unreached_from is None or step < stop.unreached_from]
            if reached and any(trace.step_verdicts[step] == UNREACHED for step in own):
                return places[max(reached)]
        return None

    def _assumes(self) -> tuple[str, ...]:
        assumes = self._trace.capture.assumes
        public = [each for each in assumes if each in (RECONSTRUCTION, _MORE_ASSUMED)]
        return tuple(dict.fromkeys(public if len(public) == len(assumes) else [*public, _MORE_ASSUMED]))

    def _with_marks(self, capture: Capture, places: dict[int, PacketAddress]) -> Capture:
        """Carry over what a dump says of a packet beside its dwords."""
        old = self._trace.capture
        if not (old.register_hints or old.omissions or old.overwritten or old.labels):
            return capture
        moved = {self._key(step): (place.submit, place.address) for step, place in places.items()}
        hints = ((moved.get((each.submit, each.packet)), each.register) for each in old.register_hints)
        omissions = (moved.get((each.submit, each.address)) for each in old.omissions)
        overwritten = (moved.get((each.submit, each.address)) for each in old.overwritten)
        bad = (
            moved.get((each.submit, each.address))
            for each in old.labels
            if each.kind is LabelKind.BAD_ADDRESS
        )
        return replace(
            capture,
            register_hints=tuple(RegisterHint(*place, register) for place, register in hints if place),
            omissions=tuple(PacketAddress(*place) for place in omissions if place),
            overwritten=tuple(PacketAddress(*place) for place in overwritten if place),
            labels=tuple(Label(*place, LabelKind.BAD_ADDRESS) for place in bad if place),
        )

    def _with_clues(
        self, capture: Capture, places: dict[int, PacketAddress], numbers: dict[int, int]
    ) -> Capture:
        """Carry over the dump's own word on where the GPU stopped, in place of our summary of it."""
        old = self._trace.capture
        moved = {self._key(step): place for step, place in places.items()}
        clues = []
        for clue in old.clues:
            if clue.address is None and clue.submit in numbers:
                clues.append(replace(clue, submit=numbers[clue.submit]))
            elif place := moved.get((clue.submit, clue.address or 0)):
                clues.append(replace(clue, submit=place.submit, address=place.address))
        stopped_at = old.stopped_at and moved.get((old.stopped_at.submit, old.stopped_at.address))
        return replace(capture, clues=tuple(clues), stopped_at=stopped_at, page_fault=old.page_fault)

    def _key(self, step: int) -> tuple[int, int]:
        return self._trace.steps.visit(step).submit, self._trace.steps.address(step)


def _parts_read(write: ShaderWrite, reads: Collection[tuple[int, int]]) -> Iterator[ShaderWrite]:
    for address, size_bytes in reads:
        start, end = max(address, write.address), min(address + size_bytes, write.address + write.size_bytes)
        if start < end:
            value = write.value and write.value >> 8 * (start - write.address) & (1 << 8 * (end - start)) - 1
            yield structs.replace(write, address=start, size_bytes=end - start, value=value)


def _own_kind(opcode: int) -> WorkKind | None:
    if opcode in DRAW_OPS:
        return WorkKind.DRAW
    return WorkKind.DISPATCH if opcode in DISPATCH_OPS else None
