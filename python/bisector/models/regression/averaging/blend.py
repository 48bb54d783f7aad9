"""Runs the members until their blend has settled."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats
from bisector.models.regression.averaging import ridge
from bisector.models.regression.averaging.member import Member, blend_weights, blended
from bisector.models.regression.averaging.prior import Prior
from bisector.models.regression.averaging.response import Response
from bisector.models.regression.averaging.sampler import ROUNDS, Sampler
from bisector.models.regression.averaging.wide_ridge import wide_ridge

NAMES = ("few terms", "many terms", "ridge")
# Sweeps of the burn-in, and then of a first run: the most where they are cheap, and at least the least.
LEAST_SWEEPS, MOST_SWEEPS, SWEPT_COLUMNS = 48, 240, 60_000
# A run is doubled, so many times at most, while chance adds over this share to the loss.
MOST_DOUBLINGS, SETTLED = 3, 0.005
_TALL = 5  # rows per column, from which a posterior needs no ridge beside it


@dataclass(frozen=True)
class Blend:
    fit: Member
    weights: dict[str, float]
    inclusion: Floats  # per term
    notes: list[str]


def blend(response: Response, prior: Prior, random_state: Any, runtime: Runtime) -> Blend:
    """`runtime` reports the progress."""
    seeds, (rows, predictors), done = (
        np.random.default_rng(random_state),
        response.null.shape,
        [0, ROUNDS + 3],
    )

    def tick() -> None:
        done[0] += 1
        runtime.observe(*done)

    sampler, columns = Sampler(response, prior, seeds, tick), int(prior.sizes.sum())
    sweeps = int(
        np.clip(SWEPT_COLUMNS / max(columns * predictors, 1), LEAST_SWEEPS / predictors**0.5, MOST_SWEEPS)
    )
    sampler.burn_in(sweeps)
    ridges = []
    if prior.n_candidates and ridge.is_affordable(response, prior):
        ridges = [ridge.exact_ridge(response, prior)]
    elif prior.n_candidates and not response.is_normal and rows < _TALL * columns:
        ridges = [wide_ridge(response, prior, seeds)]
    for doubling in range(MOST_DOUBLINGS + 1):
        sampler.sample(sweeps << max(doubling - 1, 0))
        members = sampler.members() + ridges
        weights = blend_weights(response, members)
        error = sampler.error(weights[:2]) / (response.n * predictors)
        if error <= SETTLED or doubling == MOST_DOUBLINGS:
            break
        done[1] += 2
    tick()
    names = dict(zip(NAMES, weights.tolist(), strict=False))
    unsettled = f"The sampler had not settled when it was stopped: chance adds about {error:.1%} to the loss."
    return Blend(
        blended(members, weights),
        names,
        _by_term(prior, sampler.inclusion),
        [unsettled] if error > SETTLED else [],
    )


def _by_term(prior: Prior, own: Floats) -> Floats:
    """A term is in a model that has any interaction of it, and the likeliest of those bounds its chance."""
    inclusion = np.zeros(len(prior.terms))
    inclusion[prior.numbers] = own
    for term, inside in prior.terms.contains.items():
        inclusion[inside] = np.maximum(inclusion[inside], inclusion[term])
    return np.minimum(inclusion, 1)
