"""One of the predictors that the average blends, and the weights of the blend."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bisector.foundations.validation import Floats
from bisector.models.regression.averaging.response import Response

# The weights are tried in so many parts. Finer ones would seldom give a useless member next to nothing.
PARTS = 3
# What a whole weight on each member adds to a blend's log odds. A sampler's left-out rows flatter it, the
# more so the more terms it moves, while the ridge's are exact.
ALLOWANCES = 1.0, 0.0, 1.5
# A sampler's leverages are estimates. From about this sum of them, that error is as large as the rows' own.
DOUBLING_FREEDOM = 40


@dataclass(frozen=True)
class Member:
    table: Floats
    fitted: Floats
    left_out: Floats  # each row's eta, as predicted without that row
    freedom: float
    judges: Floats | None = None  # the weights of the rows whose `left_out` is known, unless that is all


def blend_weights(response: Response, members: Sequence[Member]) -> Floats:
    """The mean of a few blends, each weighted by its likelihood on rows that were left out."""
    counts = np.array(list(itertools.product(range(PARTS + 1), repeat=len(members))))
    blends, left_out = (
        counts[counts.sum(axis=1) == PARTS] / PARTS,
        np.array([own.left_out for own in members]),
    )
    misfits = np.array(
        [response.misfit(np.einsum("m,mik->ik", own, left_out), members[-1].judges) for own in blends]
    )
    if not np.isfinite(misfits).any():  # An inverse link may give some left-out row no mean.
        misfits = np.zeros(len(blends))
    doubt = 1 + max(member.freedom for member in members[:2]) / members[0].fitted.shape[1] / DOUBLING_FREEDOM
    odds = np.exp((misfits.min() - misfits) / (2 * doubt) + blends @ ALLOWANCES[: len(members)])
    return np.average(blends, axis=0, weights=odds)


def blended(members: Sequence[Member], weights: Floats) -> Member:
    def mean(name: str) -> Floats:
        return np.average([getattr(member, name) for member in members], axis=0, weights=weights)

    return Member(mean("table"), mean("fitted"), mean("left_out"), float(mean("freedom")), members[-1].judges)
