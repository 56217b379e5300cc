"""What the user adds to a capture and saves with it."""

from dataclasses import dataclass, field

from preddbg.capture.inputs import Edits


@dataclass(frozen=True, slots=True)
class Saved:
    edits: Edits = field(default_factory=Edits)
