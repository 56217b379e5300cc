"""The --where option."""

import click
import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.run import Analysis

where_option = click.option("--where", metavar="FILTER", help="Only what matches, as in 'draw and skipped'.")


def matching_steps(analysis: Analysis, where: str | None) -> NDArray[np.bool_]:
    if where is None:
        return np.ones(len(analysis.trace.steps), np.bool_)
    from preddbg.analysis.filter import match

    return match(analysis, where)
