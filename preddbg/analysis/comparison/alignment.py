"""Pairs the items of two sequences in order, as a patience diff does, in near-linear time."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]
Pairs = tuple[NDArray[np.intp], NDArray[np.intp]]  # rising indices into each sequence

_MAX_DEPTH = 24  # each level looks at an item once, so this bounds the time


def align(before: Sequence[Keys], after: Sequence[Keys]) -> Pairs:
    """Each side has three or more rows of keys: what an item is, its surroundings, then looser likenesses.

    Unlike items are paired only where as many lie on each side between two pairs.
    """
    left, right = np.array(before), np.array(after)
    partner = np.full(left.shape[1], -1, np.intp)
    waiting = [(0, left.shape[1], 0, right.shape[1], 0)]
    while waiting:
        a, a_end, b, b_end, depth = waiting.pop()
        one, other = left[:, a:a_end], right[:, b:b_end]
        as_many = a_end - a == b_end - b
        found = None
        if depth < _MAX_DEPTH and not (as_many and (a_end - a == 1 or np.array_equal(one[0], other[0]))):
            found = next((pairs for pairs in _anchors(one, other) if len(pairs[0])), None)
        if found is None:
            if as_many:
                partner[a:a_end] = np.arange(b, b_end)
            continue
        partner[found[0] + a] = found[1] + b
        lefts, rights = np.r_[a - 1, found[0] + a, a_end], np.r_[b - 1, found[1] + b, b_end]
        for gap in np.flatnonzero((np.diff(lefts) > 1) & (np.diff(rights) > 1)).tolist():
            waiting.append((lefts[gap] + 1, lefts[gap + 1], rights[gap] + 1, rights[gap + 1], depth + 1))
    paired = np.flatnonzero(partner >= 0)
    return paired, partner[paired]


def mixed(*rows: NDArray[np.integer]) -> Keys:
    """One key for each column of several rows."""
    keys = np.zeros(len(rows[0]), np.int64)
    for row in rows:
        keys = (keys ^ keys >> 29 ^ row.astype(np.int64)) * 0x5851_F42D_4C95_7F2D + 1
    return keys


def _anchors(one: Keys, other: Keys) -> Iterator[Pairs]:
    """Pairs to split the problem at, the surest first."""
    placed = mixed(one[0], one[1]), mixed(other[0], other[1])
    yield _unique(one[0], other[0])
    yield _ends(*placed)
    yield _unique(*placed)
    for row in (0, *range(2, len(one))):
        yield _ends(one[row], other[row])
        yield _unique(*(mixed(keys, _occurrences(keys)) for keys in (one[row], other[row])))


def _ends(one: Keys, other: Keys) -> Pairs:
    """The common start and the common end."""
    size = min(len(one), len(other))
    head = int(np.argmin(np.r_[one[:size] == other[:size], False]))
    tail = int(np.argmin(np.r_[one[::-1][: size - head] == other[::-1][: size - head], False]))
    return np.r_[:head, len(one) - tail : len(one)], np.r_[:head, len(other) - tail : len(other)]


def _unique(one: Keys, other: Keys) -> Pairs:
    """The longest run, in order, of keys that each side holds once."""
    (left_keys, lefts), (right_keys, rights) = _once(one), _once(other)
    _, in_left, in_right = np.intersect1d(left_keys, right_keys, assume_unique=True, return_indices=True)
    order = np.argsort(lefts[in_left])
    lefts, rights = lefts[in_left][order], rights[in_right][order]
    if (np.diff(rights) > 0).all():
        return lefts, rights
    kept = _longest_rising(rights.tolist())
    return lefts[kept], rights[kept]


def _once(keys: Keys) -> tuple[Keys, NDArray[np.intp]]:
    values, indices, counts = np.unique(keys, return_index=True, return_counts=True)
    return values[counts == 1], indices[counts == 1]


def _occurrences(keys: Keys) -> NDArray[np.intp]:
    """For each item, how many before it have its key."""
    order = np.argsort(keys, kind="stable")
    ranks = np.empty(len(keys), np.intp)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks


def _longest_rising(values: list[int]) -> list[int]:
    lowest: list[int] = []  # the lowest value that ends a run of each length
    lengths = []
    for value in values:
        length = bisect_left(lowest, value)
        lowest[length : length + 1] = [value]
        lengths.append(length)
    kept: list[int] = []
    for index in reversed(range(len(values))):
        if lengths[index] == len(lowest) - 1 - len(kept):
            kept.append(index)
    return kept[::-1]
