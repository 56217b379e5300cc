"""preddbg's own format: capture.json beside raw memory files, as a folder or zipped as a .pdcap."""

from preddbg.formats.native.reader import read_native
from preddbg.formats.native.writer import write_pdcap

__all__ = ["read_native", "write_pdcap"]
