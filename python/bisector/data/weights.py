"""What the weights of the rows mean, and the scale on which they are fitted."""

from __future__ import annotations

import numpy as np

from bisector.families import Family
from bisector.foundations.validation import Floats

KINDS = ("auto", "frequency", "precision", "sampling")
MEANINGS = {
    "frequency": "The weights are frequency weights: each counts as so many repeated rows.",
    "trials": "The weights are trials.",
    "exposure": "The weights are exposures.",
    "precision": "The weights are precision weights: a row's variance is the dispersion over its weight.",
    "sampling": "The weights are sampling weights: they have no unit, and give sandwich errors.",
}


def are_whole(values: Floats) -> bool:
    return bool((np.abs(values - np.round(values)) <= 1e-12 * values).all())


def make_counts(family: Family, y: Floats, weights: Floats) -> bool:
    """Whether y has rates or proportions that these weights turn into counts, to four digits."""
    role = family.traits.weight_role
    if role not in ("trials", "exposure") or are_whole(y):
        return False
    counts = np.append(y.T * weights, weights if role == "trials" else [])
    return bool((np.abs(counts - np.round(counts)) <= np.minimum(1e-3 * counts, 0.05)).all())


def kind_of(asked: str, family: Family, y: Floats, weights: Floats) -> str:
    """One of MEANINGS."""
    role = family.traits.weight_role
    if asked != "auto":
        return asked
    if family.known_dispersion is None:
        return "precision"
    if are_whole(weights):
        return role if role in ("trials", "exposure") and not are_whole(y) else "frequency"
    if role == "precision" or make_counts(family, y, weights):
        return str(role)
    return "sampling"


def unit_of(kind: str, family: Family, weights: Floats) -> float:
    """What the weights are divided by, where their unit carries no information.

    Sampling weights then add up to Kish's effective number of rows, at which the deviance that an idle column
    removes has its usual size. So every criterion can take them as they are.
    """
    largest = float(weights.max())
    if kind == "sampling":
        return largest * float(np.average(weights / largest, weights=weights / largest))
    if kind == "precision" and family.known_dispersion is None:
        return largest * float(np.mean(weights / largest))
    return 1.0
