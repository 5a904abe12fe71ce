"""Cross-validation folds that keep each drive whole."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from uq_perception.core.errors import InputError
from uq_perception.core.types import Array


def assign_folds(drives: Sequence[str], folds: int) -> Array:
    """A fold for each entry: the longest drives first, each into the emptiest fold."""
    lengths = Counter(drives)
    if len(lengths) < folds:
        raise InputError(f"{folds} folds need {folds} drives, but the data has {len(lengths)}")
    sizes = np.zeros(folds, int)
    fold_of = {}
    for drive in sorted(lengths, key=lambda name: (-lengths[name], name)):
        fold_of[drive] = int(sizes.argmin())
        sizes[fold_of[drive]] += lengths[drive]
    return np.array([fold_of[drive] for drive in drives])
