"""Response distributions and their links. Wherever a family is asked for, its name will do too."""

from __future__ import annotations

from collections.abc import Callable

from bisector.families.base import Family
from bisector.families.canonical import Binomial, Gaussian, Poisson, QuasiBinomial, QuasiPoisson
from bisector.families.cox import Cox
from bisector.families.custom import Custom
from bisector.families.multivariate import MultiGaussian, Multinomial
from bisector.families.negative_binomial import NegativeBinomial
from bisector.families.power import Gamma, InverseGaussian, Tweedie
from bisector.foundations.validation import check_choice

__all__ = [
    "Binomial",
    "Cox",
    "Custom",
    "Family",
    "Gamma",
    "Gaussian",
    "InverseGaussian",
    "MultiGaussian",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "QuasiBinomial",
    "QuasiPoisson",
    "Tweedie",
    "resolve",
]

_BY_NAME: dict[str, Callable[[], Family]] = {
    "gaussian": Gaussian,
    "normal": Gaussian,
    "multigaussian": Gaussian,
    "mgaussian": Gaussian,
    "binomial": Binomial,
    "logistic": Binomial,
    "probit": lambda: Binomial("probit"),
    "cloglog": lambda: Binomial("cloglog"),
    "quasi_binomial": QuasiBinomial,
    "multinomial": Multinomial,
    "poisson": Poisson,
    "quasi_poisson": QuasiPoisson,
    "negative_binomial": NegativeBinomial,
    "gamma": Gamma,
    "inverse_gaussian": InverseGaussian,
    "tweedie": Tweedie,
    "cox": Cox,
}


def _letters(name: object) -> str:
    return "".join(filter(str.isalnum, str(name).lower()))


def resolve(family: str | Family) -> Family:
    """The family that a name stands for. Case and punctuation do not matter."""
    if isinstance(family, Family):
        return family
    name = next((name for name in _BY_NAME if _letters(name) == _letters(family)), family)
    check_choice("family", name, _BY_NAME)
    return _BY_NAME[name]()
