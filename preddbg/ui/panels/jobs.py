"""The Jobs panel: what the kernel put in the ring for each submit, and how far the GPU has got with it."""

from preddbg.analysis.summaries.jobs import Job, JobState, jobs
from preddbg.ui.cell_table import Cell, CellTable, Verb
from preddbg.ui.panel_parts import stack
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.theme import colours

_COLUMNS = (("Submit", 6), ("At byte", 7), ("State", 10), ("VMID", 5), ("Fence", 10), ("IBs", 0))
_SHAPES = {JobState.DONE: "●", JobState.RUNNING: "▶", JobState.PENDING: "○", JobState.UNKNOWN: "?"}


class JobsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._jobs: tuple[Job, ...] = ()
        self.table = CellTable(session, _COLUMNS, [Verb("Go to its first IB", "Return", self._go_to_ib)])
        self.own_keys = self.table.keys
        self.table.empty_text = (
            "This capture holds no ring. A ring dump or a devcoredump lists its jobs here."
        )
        stack(self, self.table, grows=self.table)
        self.setFocusProxy(self.table)
        self.table.picked.connect(lambda row: session.debugger.go_to_step(self._jobs[row].step))

    def trace_changed(self) -> None:
        self._jobs = jobs(self.session.analysis)
        self.table.show_rows(len(self._jobs), self._cells)

    def theme_changed(self) -> None:
        self.table.show_rows(len(self._jobs), self._cells)

    def cursor_moved(self) -> None:
        submit = self.session.trace.steps.visit(self.session.cursor).submit
        for row, job in enumerate(self._jobs):
            if job.submit == submit:
                self.table.select(row)

    def _cells(self, row: int) -> list[Cell]:
        job, c = self._jobs[row], colours()
        is_stopped = any(stop.submit == job.submit for stop in self.session.trace.stops)
        colour = c.text if job.state is JobState.RUNNING else c.muted
        return [
            Cell(str(job.submit), mono=True),
            Cell("" if job.offset_dwords is None else hex(4 * job.offset_dwords), mono=True),
            Cell(f"{_SHAPES[job.state]} {job.state}", c.error if is_stopped else colour, bold=is_stopped),
            Cell("" if job.vmid is None else str(job.vmid), mono=True),
            Cell("" if job.fence is None else str(job.fence), mono=True),
            Cell(", ".join(f"{ib.address:#x} ({ib.size_dwords:,} dwords)" for ib in job.ibs), mono=True),
        ]

    def _go_to_ib(self) -> None:
        job = self._jobs[self.table.row]
        self.session.debugger.go_to_step(job.ibs[0].step if job.ibs else job.step)
