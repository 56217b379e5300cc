"""The --where option."""

import click
import numpy as np
from numpy.typing import NDArray

from preddbg.trace.trace import Trace

where_option = click.option("--where", metavar="FILTER", help="Only what matches, as in 'draw and skipped'.")


def matching_steps(trace: Trace, where: str | None) -> NDArray[np.bool_]:
    if where is None:
        return np.ones(len(trace.steps), np.bool_)
    from preddbg.analysis.filter import match

    return match(trace, where)
