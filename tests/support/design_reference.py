"""Design criteria straight from their definitions, in decimal arithmetic that cannot overflow."""

import itertools
import math
from decimal import Decimal, localcontext

import numpy as np


def terms(k, order):
    return [list(rules) for size in range(order + 1) for rules in itertools.combinations(range(k), size)]


def all_points(k):
    return np.array(list(itertools.product([0, 1], repeat=k)))[:, ::-1]


def regressors(points, order):
    return np.column_stack([points[:, term].prod(axis=1) for term in terms(points.shape[1], order)])


def common_beta(k, order, *mu):
    """All the terms of one size have the same mu."""
    return np.log([(1, *mu)[len(term)] for term in terms(k, order)])


def judge(order, beta, points, weights):
    """The log determinant, and the variance at each of `all_points`, divided by the number of parameters."""
    everywhere, support = regressors(all_points(points.shape[1]), order), regressors(points, order)
    with localcontext(prec=40 + int(np.ptp(everywhere @ beta))):
        mu = np.array([Decimal(b).exp() for b in beta])
        intensity, on_support = (np.array([mu[row > 0].prod() for row in F]) for F in (everywhere, support))
        everywhere, support = everywhere.astype(object), support.astype(object)
        information = support.T * (on_support * [Decimal(w) for w in weights]) @ support
        system, p, determinant = np.hstack([information, everywhere.T]), len(beta), Decimal(1)
        for j in range(p):
            determinant *= system[j, j]
            system[j] /= system[j, j]
            others = np.arange(p) != j
            system[others] -= np.outer(system[others, j], system[j])
        variances = intensity * (everywhere.T * system[:, p:]).sum(axis=0) / p
    digits = determinant.adjusted()
    return digits * math.log(10) + math.log(determinant.scaleb(-digits)), variances.astype(float)


def plain_judge(F, intensity, support, weights):
    """The log determinant and the Kiefer-Wolfowitz bound, for well-scaled problems."""
    information = F[support].T * (weights * intensity[support]) @ F[support]
    variances = intensity * (F.T * np.linalg.solve(information, F.T)).sum(axis=0)
    return np.linalg.slogdet(information)[1], F.shape[1] / variances.max()
