"""Which words a what-if could have changed, so that a memory dump no longer tells their value.

The machine that was dumped ran none of the what-ifs. Its dump still speaks for a word if the same packet
wrote it last in both runs, and nothing differs among the work that produced it: the draws between a query's
begin and end, or the dispatches that may have stored to it. That includes work which only the dumped machine
ran, and so leaves no doubt in the edited run.

As with a stated count, a draw's samples are taken to be its own. Disabling a draw outside a query could
change the depth buffer, and so what passes inside it. No capture shows that.
"""

from collections.abc import Sequence

from preddbg.capture.source import WorkKind
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import DISPATCH_OPS, DRAW_OPS, Op
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.decisions import Decision, Word, Write
from preddbg.trace.engines import Use, Writer
from preddbg.trace.history import History
from preddbg.trace.locations import step_of
from preddbg.trace.sync import any_between, indices_in

# An edit of one of these shows in what runs and in what is written. That of any other may change all later
# work.
_WITHOUT_STATE = (
    DRAW_OPS
    | DISPATCH_OPS
    | {
        Op.NOP,
        Op.SET_PREDICATION,
        Op.COND_EXEC,
        Op.PRED_EXEC,
        Op.WAIT_REG_MEM,
        Op.PFP_SYNC_ME,
        Op.SURFACE_SYNC,
        Op.ACQUIRE_MEM,
        Op.EVENT_WRITE,
        Op.EVENT_WRITE_EOP,
        Op.RELEASE_MEM,
        Op.WRITE_DATA,
        Op.COPY_DATA,
        Op.DMA_DATA,
        Op.CP_DMA,
    }
)
_END_OFFSETS_BYTES = {DumpKind.OCCLUSION: 8, DumpKind.STREAMOUT: 16}


class Divergence:
    """Compares a run that has what-ifs, as far as it has got, with the finished run that has none."""

    def __init__(self, own: History, dumped: History, *, has_word_edits: bool) -> None:
        self._own = own
        self._dumped = dumped
        self._draws: list[int] = []  # the steps of those that differ
        self._dispatches: list[int] = []
        self._first_state_edit: int | None = None
        self._has_differed = has_word_edits
        self._followed_steps = 0
        self._followed_work = 0

    def reaches(self, word: Word) -> bool:
        """Whether a word that the capture leaves unknown may differ from the dumped machine's."""
        if word.counter:
            return self.reaches_counter(word.location, word.tick)
        self._follow_to(word.step)
        their_tick = self._dumped.tick_like(self._own, word.tick)
        if their_tick is None or not self._has_same_write(word.location, word.tick, their_tick):
            return True
        if word.source and word.source.value is None and self.reaches(word.source):
            return True
        doubt = word.doubted
        if doubt and (
            self._differs_in(doubt.dispatches, self._dispatches) or self._differs_in(doubt.draws, self._draws)
        ):
            return True
        return self._has_other_writers(word, their_tick)

    def reaches_counter(self, location: int, tick: int) -> bool:
        """The same for a dword of a query slot. Only what an end counter adds to its begin matters."""
        self._follow_to(step_of(tick))
        their_tick = self._dumped.tick_like(self._own, tick)
        if their_tick is None or not self._has_same_write(location, tick, their_tick):
            return True
        steps = _counted_steps(self._own, location, tick)
        their_steps = _counted_steps(self._dumped, location, their_tick)
        own, theirs = self._own.suspects, self._dumped.suspects
        return (
            self._differs_in(steps, self._draws)
            or not self._are_same(own.gaps, steps, theirs.gaps, their_steps)
            or not self._are_same(own.unknown_packets, steps, theirs.unknown_packets, their_steps)
        )

    def _has_other_writers(self, word: Word, their_tick: int) -> bool:
        """Whether the two runs have different suspects for a word."""
        own, theirs = self._own.suspects, self._dumped.suspects
        steps = _since_write(self._own, word.location, word.tick)
        their_steps = _since_write(self._dumped, word.location, their_tick)
        doubts = word.doubted, theirs.doubt(word.location, their_steps, Use.WORD, their_steps.stop)
        return any(
            is_suspected and not self._are_same(here, steps, there, their_steps)
            for doubt in filter(None, doubts)
            for is_suspected, here, there in (
                (doubt.dispatches, own.dispatches, theirs.dispatches),
                (doubt.draws, own.draws, theirs.draws),
                (doubt.gaps, own.gaps, theirs.gaps),
                (doubt.unknown_packets, own.unknown_packets, theirs.unknown_packets),
            )
        )

    def _are_same(self, own: Sequence[int], steps: range, theirs: Sequence[int], their_steps: range) -> bool:
        """Whether two runs' lists of steps hold as many in these ranges, and end with the same packet."""
        here, there = indices_in(own, steps), indices_in(theirs, their_steps)
        if len(here) != len(there):
            return False
        return not here or self._dumped.same_step(self._own, own[here[-1]]) == theirs[there[-1]]

    def _differs_in(self, steps: range, differing: list[int]) -> bool:
        is_after_state_edit = self._first_state_edit is not None and self._first_state_edit < steps.stop
        return bool(steps) and (is_after_state_edit or any_between(differing, steps.start, steps.stop))

    def _has_same_write(self, location: int, tick: int, their_tick: int) -> bool:
        own = _by_packet(self._own.journal.last_before(location, tick))
        theirs = _by_packet(self._dumped.journal.last_before(location, their_tick))
        if own is None or theirs is None:
            return own is theirs
        if own.edited or own.step in self._own.steps.edited:
            return False
        is_same_packet = self._dumped.same_step(self._own, own.step) == theirs.step
        return is_same_packet and self._is_same_outcome(own.decision, theirs.decision)

    def _is_same_outcome(self, own: Decision, theirs: Decision) -> bool:
        if own.may_run and not own.runs_for_certain:
            return not self._has_differed  # two unknowns are the same only if they are for the same reasons
        return (own.may_run, own.runs_for_certain) == (theirs.may_run, theirs.runs_for_certain)

    def _follow_to(self, end_step: int) -> None:
        work, edited, headers = self._own.work, self._own.steps.edited, self._own.steps.headers
        for step in range(self._followed_steps, min(end_step, len(self._own.steps))):
            if step in edited:
                self._note_edit(step)
            if opcode_of(headers[step]) in DRAW_OPS and self._has_lost_its_draws(step):
                self._draws.append(step)
                self._has_differed = True
            while self._followed_work < len(work) and work.steps[self._followed_work] == step:
                if not self._is_same_work(self._followed_work):
                    is_draw = work.kind(self._followed_work) is WorkKind.DRAW
                    (self._draws if is_draw else self._dispatches).append(step)
                    self._has_differed = True
                self._followed_work += 1
            self._followed_steps = step + 1

    def _has_lost_its_draws(self, step: int) -> bool:
        """Whether a multi-draw has a count of 0 only here."""
        if self._own.work.at(step):
            return False
        their_step = self._dumped.same_step(self._own, step)
        return their_step is not None and bool(self._dumped.work.at(their_step))

    def _note_edit(self, step: int) -> None:
        steps = self._own.steps
        opcodes = {opcode_of(header) for header in (steps.headers[step], *steps.edited[step].captured[:1])}
        self._has_differed = True
        if opcodes & DRAW_OPS:
            self._draws.append(step)
        if opcodes & DISPATCH_OPS:
            self._dispatches.append(step)
        if self._first_state_edit is None and not opcodes <= _WITHOUT_STATE:
            self._first_state_edit = step

    def _is_same_work(self, index: int) -> bool:
        own, dumped = self._own, self._dumped
        step, element = own.work.steps[index], own.work.elements[index]
        their_step = dumped.same_step(own, step)
        theirs = range(0) if their_step is None else dumped.work.at(their_step)
        if index in own.work.edited or len(theirs) != len(own.work.at(step)):
            return False
        return self._is_same_outcome(
            own.decisions[own.work.decision_indices[index]],
            dumped.decisions[dumped.work.decision_indices[theirs[element]]],
        )


def _since_write(history: History, location: int, tick: int) -> range:
    write = history.journal.last_before(location, tick)
    return range(write.next_step if write else 0, step_of(tick))


def _counted_steps(history: History, location: int, tick: int) -> range:
    """The steps whose draws add to a dword of a query slot."""
    write = history.journal.last_before(location, tick)
    dump = write.content if write else None
    if not isinstance(dump, CounterDump):
        return _since_write(history, location, tick)
    if dump.kind is DumpKind.OCCLUSION and location % 16 < 8:
        return range(0)
    return range(_since_write(history, location - _END_OFFSETS_BYTES[dump.kind], tick).start, dump.step)


def _by_packet(write: Write | None) -> Write | None:
    return None if write is None or write.writer is Writer.CPU else write
