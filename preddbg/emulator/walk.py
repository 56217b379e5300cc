"""Walks the packets of the buffer on top of the stack, recording a step for each."""

from collections.abc import Sequence

from preddbg.emulator import buffers, ranges, registers, work
from preddbg.emulator.frame import Frame
from preddbg.emulator.machine import Dwords, Machine
from preddbg.emulator.overlay import Overlay
from preddbg.emulator.table import UNKNOWN_OPCODE, Run, handler_for
from preddbg.pm4.forms import Form, form_of
from preddbg.pm4.header import is_predicated, opcode_of, packet_type, size_dwords
from preddbg.trace.decisions import Cause, Decision
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.locations import address_of, during
from preddbg.trace.steps import UNKNOWN_DWORD, Change, Filler, Segment, Visit
from preddbg.trace.verdicts import UNKNOWN

_DEBUG_HEAP_FILL = 0xCDCDCDCD
_UNUSED_FILLS = (0, _DEBUG_HEAP_FILL)
_NEVER_FITS = 1 << 32

# What a header says, worked out once: the packet's size in dwords, whether it obeys the predicate, what runs
# it and its form. A plain tuple, since the hot loop unpacks one for each packet.
Plan = tuple[int, bool, Run | None, Form]


class Walker:
    """Steps through the buffer on top of the Machine's stack, and hands each packet to its handler."""

    def __init__(self, machine: Machine) -> None:
        self._m = machine
        self._steps = machine.trace.steps
        # By whether the buffer has unknown dwords, and then by header.
        self._plans: dict[bool, dict[int, Plan]] = {False: {}, True: {}}
        self._is_unknown = [
            handler_for(opcode, 2, machine.chip)[0] is UNKNOWN_OPCODE for opcode in range(256)
        ]

    def walk(self, budget_dwords: int) -> None:
        """Run the top frame until it ends, something changes the flow, or the budget is spent."""
        m = self._m
        frame = m.frames[-1]
        if frame.dwords is None:
            self._fetch(frame)
        if frame.position >= frame.end:
            buffers.run_off_end(m)
            return
        dwords = self._resume(frame)
        if frame.after_gap:
            frame.after_gap = False
            self._gap(frame, Filler.GAP, IncidentKind.GAP, 0)
        elif not len(dwords):
            self._gap(frame, Filler.MISSING_IB, IncidentKind.MISSING_IB, frame.end - frame.position)
        else:
            end = min([frame.end, *(open_range.end for open_range in frame.ranges)])
            pause = min(end, frame.position + budget_dwords)
            if frame.overlay:
                pause = min(pause, frame.overlay.pause_after(frame.position))
            last_step = m.step
            if not self._ordinary_packets(frame, dwords, end, pause):
                self._odd_packet(frame, dwords, end)
            if m.holdup:
                self._take_back_step(frame)
            elif frame.overlay and m.step > last_step:
                self._mark_if_edited(frame.overlay)

    def _fetch(self, frame: Frame) -> None:
        tick = during(self._m.step + 1)
        frame.dwords, frame.has_holes, frame.overlay = self._m.fetcher.fetch(
            frame.location, frame.size_dwords, tick
        )
        frame.added_dwords = frame.overlay.added_dwords if frame.overlay else 0

    def _mark_if_edited(self, overlay: Overlay) -> None:
        steps, step = self._steps, self._m.step
        if edited := overlay.edit_of(steps.offsets_dwords[step], steps.size_dwords(step)):
            steps.edited[step] = edited
            if edited.change is Change.INSERTED:
                steps.inserted.append(step)

    def _take_back_step(self, frame: Frame) -> None:
        """A wait that gives way is a step only once it ends, when the panels can show what ended it."""
        m, steps = self._m, self._steps
        steps.headers.pop()
        steps.decision_indices.pop()
        frame.position = steps.offsets_dwords.pop()
        if steps.segment_starts[-1] == m.step:
            steps.segment_starts.pop()
            steps.segments.pop()
        if frame.visit and frame.visit.first_step == m.step:
            steps.visits.pop()
            frame.visit = None
        m.step -= 1

    def _resume(self, frame: Frame) -> Dwords:
        m = self._m
        m.space = frame.location - address_of(frame.location)
        dwords = frame.dwords or ()
        self.open_segment(frame, dwords)
        frame.ranges = [open_range for open_range in frame.ranges if open_range.end > frame.position]
        # Packets under the same conditions share one Decision, wherever the walk pauses between them.
        conditions = [frame.scope, *(open_range.decision for open_range in frame.ranges)]
        if conditions != frame.conditions:
            frame.conditions = conditions
            frame.plain = ranges.in_ranges(m, frame, frame.scope)
        m.plain = m.hung or frame.plain
        m.predicated, m.interrupted = None, False
        return dwords

    def open_segment(self, frame: Frame, dwords: Dwords) -> None:
        steps, step = self._steps, self._m.step + 1
        if frame.visit is None:
            frame.visit = Visit(
                index=len(steps.visits),
                submit=self._m.submit,
                level=frame.level,
                location=frame.location,
                size_dwords=frame.size_dwords,
                entry=frame.entry,
                parent=frame.parent,
                entry_step=frame.entry_step,
                first_step=step,
                last_step=step,
                name=frame.name,
                level_known=frame.level_known,
                size_stated=frame.size_stated,
                may_be_generated=frame.may_be_generated,
            )
            steps.visits.append(frame.visit)
        last = steps.segments[-1] if steps.segments else None
        shift_bytes = frame.shift_bytes(frame.position)
        if (
            last is None
            or last.visit is not frame.visit
            or last.dwords is not dwords
            or last.shift_bytes != shift_bytes
        ):
            steps.segments.append(Segment(step, frame.visit, dwords, shift_bytes))
            steps.segment_starts.append(step)

    def _ordinary_packets(self, frame: Frame, dwords: Dwords, end: int, pause: int) -> bool:
        """The hot loop. Return False on coming to a packet that needs more care."""
        m, plans, headers = self._m, self._plans[frame.has_holes], self._steps.headers
        offsets, decisions = self._steps.offsets_dwords, self._steps.decision_indices
        plain, position, step = m.plain, frame.position, m.step
        base = frame.location - m.space + frame.shift_bytes(position)
        usual_draw, add_draw = work.usual_draws(m)
        while position < pause:
            header = dwords[position]
            try:
                size, obeys, run, form = plans[header]
            except KeyError:
                size, obeys, run, form = self._plan(header, frame.has_holes)
            following = position + size
            if following > end:
                break
            decision = (m.predicated or m.predicated_decision()) if obeys else plain
            headers.append(header)
            offsets.append(position)
            decisions.append(decision.index)
            step += 1
            if run is None:
                pass
            elif run is usual_draw:
                add_draw(step, base + 4 * position, decision)
            else:
                m.step = step
                m.packet_address = base + 4 * position
                frame.position = following
                run(m, form, dwords[position:following], decision)
                if m.interrupted:
                    return True
            position = following
        m.step = step
        frame.position = position
        return position >= pause

    def _plan(self, header: int, has_holes: bool) -> Plan:
        opcode, size = opcode_of(header), size_dwords(header)
        if opcode is None or header in (UNKNOWN_DWORD, _DEBUG_HEAP_FILL):
            return _NEVER_FITS, False, None, form_of("", self._m.chip.generation)
        handler, form = handler_for(opcode, size, self._m.chip)
        run = None
        if handler:
            may_be_unreadable = handler.needs != () and (has_holes or size < form.layout.size_dwords)
            run = handler.run_checked if may_be_unreadable else handler.run
        plan = self._plans[has_holes][header] = size, is_predicated(header), run, form
        return plan

    def record(self, header: int, position: int, decision: Decision) -> None:
        self._steps.headers.append(header)
        self._steps.offsets_dwords.append(position)
        self._steps.decision_indices.append(decision.index)
        self._m.step += 1

    def _odd_packet(self, frame: Frame, dwords: Dwords, end: int) -> None:
        m, position = self._m, frame.position
        header = dwords[position]
        if header == UNKNOWN_DWORD:
            self._gap(frame, Filler.GAP, IncidentKind.GAP, self._next_header(dwords, position) - position)
        elif packet_type(header) == 1:
            self._gap(
                frame,
                Filler.BAD_HEADER,
                IncidentKind.BAD_HEADER,
                self._next_header(dwords, position) - position,
            )
        elif header in _UNUSED_FILLS and self._fills_the_rest(dwords, position):
            if frame.may_be_generated and not position:  # it was captured before a dispatch had filled it
                self._gap(frame, Filler.MISSING_IB, IncidentKind.MISSING_IB, len(dwords))
            else:
                self._fill(frame, Filler.UNUSED_TAIL, len(dwords) - position)
        elif position + size_dwords(header) > end < frame.end:
            ranges.split_by(m, frame, min(position + size_dwords(header), frame.end))
        else:
            self._rare_packet(frame, dwords, header)

    def _rare_packet(self, frame: Frame, dwords: Dwords, header: int) -> None:
        """A packet of type 0 or 2, or one that runs past the end of its buffer."""
        m, position, size = self._m, frame.position, size_dwords(header)
        remaining = len(dwords) - position
        is_faulty = size > remaining and frame.size_stated
        decision = (m.predicated or m.predicated_decision()) if is_predicated(header) else m.plain
        self.record(header, position, decision)
        m.packet_address = frame.location_at(position) - m.space
        frame.position += min(size, remaining)
        if size > remaining:
            m.note(IncidentKind.TRUNCATED, size_dwords=remaining)
        if is_faulty:
            decision = m.logic.both(decision, m.logic.make(Cause.DERAILED, UNKNOWN))
            self._steps.decision_indices[-1] = decision.index
        packet: Sequence[int] = [*dwords[position : position + size], *[UNKNOWN_DWORD] * (size - remaining)]
        m.fetcher.effort += 8 + size // 16
        if packet_type(header) == 0:
            form = form_of("TYPE0", m.chip.generation)
            registers.write(m, form.register.read(packet), form.tail(packet), decision)
            self._doubt_framing(frame)
        elif packet_type(header) == 3:
            _, _, run, form = self._plans[True].get(header) or self._plan(header, has_holes=True)
            if run is not None:
                run(m, form, packet, decision)
        if is_faulty:
            m.lose_track(m.plain)

    def _doubt_framing(self, frame: Frame) -> None:
        """No open driver or PS4 title sends type 0, so this is stray data, which may swallow packets."""
        m = self._m
        if m.chip.is_xbox or not m.plain.may_run:
            return
        if not frame.has_type0:
            frame.has_type0 = True
            m.note(IncidentKind.TYPE0)
        if size_dwords(self._steps.headers[-1]) > 2:  # long enough to hide a packet
            m.lose_track(m.plain)

    def _fills_the_rest(self, dwords: Dwords, position: int) -> bool:
        fill = dwords[position]
        if dwords[-1] != fill:
            return False
        stop = next((index for index in range(position, len(dwords)) if dwords[index] != fill), len(dwords))
        self._m.fetcher.effort += (stop - position) // 4
        return stop == len(dwords)

    def _next_header(self, dwords: Dwords, position: int) -> int:
        """Where packets seem to start again: at a known opcode that leads to another header."""
        found = next(
            (index for index in range(position + 1, len(dwords)) if self._is_header(dwords, index)),
            len(dwords),
        )
        self._m.fetcher.effort += found - position
        return found

    def _is_header(self, dwords: Dwords, index: int) -> bool:
        header = dwords[index]
        if header < 0xC000_0000 or header & 0xF8 or self._is_unknown[header >> 8 & 0xFF]:
            return False
        following = index + size_dwords(header)
        if following >= len(dwords):
            return following == len(dwords)
        return dwords[following] == UNKNOWN_DWORD or packet_type(dwords[following]) >= 2

    def _fill(self, frame: Frame, filler: Filler, size: int) -> None:
        self.record(filler, frame.position, self._m.plain)
        self._steps.filler_dwords[self._m.step] = size
        frame.position += size

    def _gap(self, frame: Frame, filler: Filler, kind: IncidentKind, size: int) -> None:
        m, location = self._m, frame.location_at(frame.position)
        self._fill(frame, filler, size)
        m.note(kind, location, size, frame.entry_step if kind is IncidentKind.MISSING_IB else None)
        if not frame.harmless:
            # The stretch may outlast a COND_EXEC range, so only its buffer's condition is sure to cover it.
            inside = all(open_range.end >= frame.position for open_range in frame.ranges) and size
            is_omission = (m.submit, address_of(location)) in m.stated.omissions and set(
                (frame.dwords or ())[frame.position - size : frame.position]
            ) == {UNKNOWN_DWORD}
            m.lose_track(m.plain if inside else m.hung or frame.scope, keeps_predicate=is_omission)
