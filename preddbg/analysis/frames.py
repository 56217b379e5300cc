"""Where a run's frames and submits start."""

import numpy as np

from preddbg.analysis.run import Analysis, kept
from preddbg.pm4.markers import MarkerKind, read_marker
from preddbg.pm4.opcodes import Op
from preddbg.trace.columns import Column
from preddbg.trace.trace import Trace


def turn_starts(trace: Trace) -> Column:
    """The first step of each submit, and each step at which one goes on after another queue's turn."""
    return np.flatnonzero(np.diff(trace.steps.submit_column, prepend=-1))


@kept(1)
def frame_starts(analysis: Analysis) -> Column:
    """The first step of each frame. A frame ends with the submit that holds a Present or a flip."""
    trace = analysis.trace
    turns = turn_starts(trace)
    following = turns.searchsorted(_presents(trace) if trace.capture.is_script else _flips(trace), "right")
    return np.unique(np.append(0, turns[following[following < len(turns)]]))


def _presents(trace: Trace) -> Column:
    addresses = [call.address for call in trace.capture.calls if "Present" in call.name]
    return np.flatnonzero(np.isin(trace.steps.address_column, addresses))


def _flips(trace: Trace) -> Column:
    nops = np.flatnonzero((trace.steps.opcode_column == Op.NOP) & ~trace.columns.is_padding)
    firsts = trace.columns.dwords(nops, 1)
    markers = {first: read_marker((first,)) for first in np.unique(firsts).tolist()}
    flips = [first for first, marker in markers.items() if marker and marker.kind is MarkerKind.FLIP]
    return nops[np.isin(firsts, flips)]
