"""Response distributions and their links. Wherever a family is asked for, its name will do too."""

from __future__ import annotations

from collections.abc import Callable

from bisector._validation import check_choice
from bisector.families.base import Family
from bisector.families.canonical import Binomial, Gaussian, Poisson

__all__ = ["Binomial", "Family", "Gaussian", "Poisson", "resolve"]

_BY_NAME: dict[str, Callable[[], Family]] = {
    "gaussian": Gaussian,
    "normal": Gaussian,
    "binomial": Binomial,
    "logistic": Binomial,
    "poisson": Poisson,
}


def resolve(family: str | Family) -> Family:
    """The family that a name stands for."""
    if isinstance(family, Family):
        return family
    name = family.lower() if isinstance(family, str) else family
    check_choice("family", name, _BY_NAME)
    return _BY_NAME[name]()
