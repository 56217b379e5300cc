"""The one root of the errors that a user can cause. A faulty stream is a finding, not one of these."""


class PreddbgError(Exception):
    """Input or options that cannot be used. Its text names the file, the place and the cause."""

    def __init__(
        self, cause: str, *, file: str | None = None, line: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file
        self.line = line
        self.column = column
        self.more: tuple[PreddbgError, ...] = ()  # further errors in the same input

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)
        own = f"{place}: {self.cause}" if place else self.cause
        return "\n".join([own, *map(str, self.more)])


class ConflictError(PreddbgError):
    """A save or a reload was refused, since it would replace work that was done meanwhile."""
