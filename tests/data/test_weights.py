"""Each kind of weight against its definition."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from bisector import BisectorClassifier, BisectorRegressor, GroupLars, glm_path, lars_path
from bisector.cli import main

RNG = np.random.default_rng(5)
X = RNG.normal(size=(300, 3))
DESIGN, WEIGHTS, WHOLE = sm.add_constant(X), RNG.lognormal(0, 0.7, 300), RNG.integers(1, 5, 300)
POSITIVE = RNG.gamma(2 * WEIGHTS, np.exp(0.5 * X[:, 0]) / WEIGHTS)
BINARY = 1.0 * (X[:, 0] + RNG.logistic(size=300) > 0)
COUNTS = RNG.poisson(WEIGHTS * np.exp(0.5 * X[:, 0]))
LOG = sm.families.links.Log()


def full(y, family="gaussian", weights=WEIGHTS, **options):
    return glm_path(X, y, family, sample_weight=weights, **options).select(size=3)


@pytest.mark.parametrize(
    ("family", "theirs"),
    [
        ("gaussian", sm.families.Gaussian()),
        ("gamma", sm.families.Gamma(LOG)),
        ("quasi_poisson", sm.families.Poisson()),
    ],
)
@pytest.mark.parametrize("weights", [WEIGHTS, 1e-9 * WEIGHTS, 1000 * WHOLE])
def test_an_estimated_dispersion_reads_precision_weights(family, theirs, weights):
    model = full(POSITIVE, family, weights)
    fit = sm.GLM(POSITIVE, DESIGN, theirs, var_weights=weights).fit(scale="X2", rtol=1e-12, atol=0)
    assert model.covariance == pytest.approx(fit.cov_params(), rel=1e-4)
    assert [model.deviance, model.dispersion] == pytest.approx([fit.deviance, fit.scale], rel=1e-5, abs=0)
    assert (model.n_samples, model.residual_freedom) == pytest.approx(
        (300, 296)
    ) and "precision" in model.summary()


def test_a_normal_likelihood_with_precision_weights():
    fit = sm.WLS(POSITIVE, DESIGN, 7 * WEIGHTS).fit()
    path = lars_path(X, POSITIVE, sample_weight=7 * WEIGHTS)
    for model in (full(POSITIVE, weights=7 * WEIGHTS), path.select(size=3)):
        assert [model.log_likelihood, model.deviance] == pytest.approx([fit.llf, fit.ssr])
        assert model.covariance == pytest.approx(fit.cov_params())
    assert [path.rss[-1], path.sigma2] == pytest.approx([fit.ssr, fit.scale])


@pytest.mark.parametrize("criterion", ["auto", "aic", "evidence", "cv"])
@pytest.mark.parametrize(
    ("y", "family"), [(POSITIVE, "gaussian"), (POSITIVE, "tweedie"), (BINARY, "binomial")]
)
def test_the_unit_changes_no_choice(y, family, criterion):
    small, large = (
        glm_path(X, y, family, sample_weight=unit * WEIGHTS).select(criterion) for unit in (1e-6, 1e6)
    )
    assert small.coef == pytest.approx(large.coef) and small.covariance == pytest.approx(large.covariance)


@pytest.mark.parametrize(
    ("y", "family", "theirs"),
    [
        (BINARY, "binomial", sm.families.Binomial()),
        (COUNTS, "poisson", sm.families.Poisson()),
        (POSITIVE, "gaussian", sm.families.Gaussian()),
    ],
)
def test_sampling_weights_give_sandwich_errors(y, family, theirs):
    model = full(y, family, weight_kind="sampling" if family == "gaussian" else "auto")
    fit = sm.GLM(y, DESIGN, theirs, var_weights=WEIGHTS).fit(cov_type="HC0")
    assert model.covariance == pytest.approx(fit.cov_params(), rel=1e-4) and "sampling" in model.summary()


def test_a_forward_path_has_the_same_sandwich():
    model = lars_path(X, POSITIVE, sample_weight=WEIGHTS, weight_kind="sampling").select(size=3)
    assert model.covariance == pytest.approx(full(POSITIVE, weight_kind="sampling").covariance)


@pytest.mark.parametrize("family", ["cox", "multinomial", "gaussian"])
def test_sandwich_errors_are_the_infinitesimal_jackknife(family):
    rows, weights = X[:40, :2], WEIGHTS[:40]
    y = {
        "cox": np.c_[POSITIVE, BINARY],
        "multinomial": np.minimum(COUNTS, 2),
        "gaussian": np.c_[POSITIVE, COUNTS],
    }[family][:40]

    def fit(weights):
        return glm_path(rows, y, family, sample_weight=weights, weight_kind="sampling").select(size=2)

    moves = [
        (fit(weights * (1 + 1e-3 * row)).coef - fit(weights * (1 - 1e-3 * row)).coef).ravel() / 2e-3
        for row in np.eye(40)
    ]
    expected = np.sum(np.square(moves), axis=0)
    assert fit(weights).covariance.diagonal()[-len(expected) :] == pytest.approx(expected, rel=0.03)


def test_trials_and_exposures_count_in_full():
    rates = full(COUNTS / WEIGHTS, "poisson")
    assert rates.covariance == pytest.approx(full(COUNTS, "poisson", None, offset=np.log(WEIGHTS)).covariance)
    successes = np.random.default_rng(0).binomial(WHOLE, 0.4)
    shares = full(successes / WHOLE, "binomial", WHOLE)
    fit = sm.GLM(np.c_[successes, WHOLE - successes], DESIGN, sm.families.Binomial()).fit()
    assert shares.covariance == pytest.approx(fit.cov_params(), rel=1e-3)
    assert "exposures" in rates.summary() and "trials" in shares.summary()


def test_estimators_repeat_rows_for_whole_numbers_only():
    for estimator, y in [
        (BisectorRegressor(), POSITIVE),
        (GroupLars(), POSITIVE),
        (BisectorClassifier(), BINARY),
    ]:
        repeated = estimator.fit(np.repeat(X, WHOLE, axis=0), np.repeat(y, WHOLE)).coef_
        assert estimator.fit(X, y, sample_weight=WHOLE).coef_ == pytest.approx(repeated)
        plain = estimator.fit(X, y).coef_
        assert estimator.fit(X, y, sample_weight=np.full(300, 1 / 300)).coef_ == pytest.approx(plain)


def test_a_row_with_no_exposure_and_no_event_is_dropped_and_counted():
    exposure = WEIGHTS * ((COUNTS > 0) | (np.arange(300) > 20))
    used = exposure > 0
    expected = glm_path(X[used], COUNTS[used], "poisson", offset=np.log(exposure[used])).coef
    with np.errstate(divide="ignore", invalid="ignore"):
        offset, rates = np.log(exposure), COUNTS / exposure
    for path in (
        glm_path(X, COUNTS, "poisson", offset=offset),
        glm_path(X, rates, "poisson", sample_weight=exposure),
    ):
        assert (
            path.coef == pytest.approx(expected, abs=1e-4) and f"exposure: {(~used).sum()}." in path.notes[0]
        )
    with pytest.raises(ValueError, match="no event"):
        glm_path(X, COUNTS + 1, "poisson", offset=offset)


def test_the_command_takes_the_kind_and_an_exposure_of_zero(tmp_path, capsys):
    frame = pd.DataFrame({"x": X[:, 0], "y": COUNTS, "w": WHOLE, "years": WEIGHTS * (COUNTS + BINARY > 0)})
    frame.to_csv(tmp_path / "f.csv", index=False)
    options = [
        "--family",
        "poisson",
        "--weights",
        "w",
        "--weight-kind",
        "sampling",
        "--exposure",
        "years",
        "--size",
        "1",
    ]
    assert main(["glm", str(tmp_path / "f.csv"), "--formula", "y ~ .", *options]) == 0
    text = capsys.readouterr().out
    assert "sampling weights" in text and "no weight or exposure" in text and "\n2 " not in text


def test_case_control_weights_are_no_trials():
    for family in ("binomial", "poisson"):
        assert "sampling" in full(BINARY, family, np.where(BINARY == 1, 20, 747.3)).summary()


def test_the_unit_of_an_exposure_cannot_empty_the_model():
    exposure = WEIGHTS / 1e4
    assert glm_path(X, COUNTS / exposure, "poisson", sample_weight=exposure).select().terms == [0]


def test_an_estimator_sees_overdispersed_trials():
    rng = np.random.default_rng(0)
    noise, trials = rng.normal(size=(400, 10)), rng.integers(20, 60, 400)
    shares = rng.binomial(trials, rng.beta(1, 1, 400)) / trials
    assert len(BisectorRegressor("binomial").fit(noise, shares, sample_weight=trials).model_.terms) <= 2
