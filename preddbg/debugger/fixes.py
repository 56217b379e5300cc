"""A Debugger's fixes: proving the cures of its findings, and taking them on."""

from collections.abc import Collection

from preddbg.analysis.rules.findings import Finding
from preddbg.debugger.document import Document
from preddbg.debugger.fixing import Checked, Fix, fix_all, prove
from preddbg.debugger.state import State
from preddbg.debugger.what_if import WhatIf
from preddbg.errors import PreddbgError
from preddbg.progress import Progress, part, unwatched
from preddbg.trace.trace import Trace


class Fixes:
    """Only `apply` changes anything."""

    def __init__(self, state: State, what_if: WhatIf, document: Document) -> None:
        self._state = state
        self._what_if = what_if
        self._document = document

    def prove(self, finding: Finding, progress: Progress = unwatched) -> Fix | None:
        """Run a finding's mechanical cure, and return it if the model bears it out."""
        return prove(self._run(part(progress, 0, 0)), [finding], self._unedited, progress)

    def prove_all(self, ids: Collection[str] = (), progress: Progress = unwatched) -> Fix:
        """Join the cures that `preddbg fix` would take. If there are none, the Fix has cleared nothing."""
        run = self._run(part(progress, 0, 0))
        return fix_all(run, ids, self._unedited, progress, muted=self._state.saved.muted)

    def apply(self, fix: Fix) -> None:
        """Take on a fix: as what-ifs that are one change to undo, or for a script as its new text."""
        if fix.before.trace is not self._state.trace:
            raise PreddbgError("the run has changed since this fix was proved")
        if not fix.diff:
            self._what_if.set(fix.after.edits)
        elif self._document.text != fix.before.text:
            raise PreddbgError("the script has been edited since it last ran, so the fix may not fit")
        else:
            self._document.run_text(fix.after.text)

    def _run(self, progress: Progress) -> Checked:
        return Checked(self._state.analysis, self._state.check(progress))

    @property
    def _unedited(self) -> Trace | None:
        return None if self._what_if.edits.on_lowering else self._state.unedited
