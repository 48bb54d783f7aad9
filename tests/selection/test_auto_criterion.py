"""The default criterion takes no noise, and loses no clear signal, on any kind of path."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import bisector
from bisector import BisectorRegressor, glm_path
from bisector.selection.criteria.cross_validation import choose_by_folds
from bisector.selection.criteria.information import extension


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def response(family, eta, rng):
    if family == "binomial":
        return eta + rng.logistic(size=len(eta)) > 0
    if family == "cox":
        return np.c_[rng.exponential(np.exp(-eta)), np.ones(len(eta))]
    if family == "gamma":
        return rng.gamma(2, np.exp(eta))
    if family == "gaussian":
        return eta + rng.normal(size=len(eta))
    return rng.negative_binomial(2, 2 / (2 + np.exp(1 + eta)))


FAMILIES = [
    "gaussian",
    "binomial",
    "poisson",
    "quasi_poisson",
    "negative_binomial",
    "gamma",
    "tweedie",
    "cox",
]


def test_the_extension_grows_from_the_root_of_n():
    assert [extension(p, 10_000) for p in (0, 100, 1000, 10_000, 10**6)] == pytest.approx([0, 0, 0.5, 1, 1])


def test_few_candidates_give_bic_itself(rng):
    X = rng.normal(size=(200, 8))
    y = X[:, 0] + 0.2 * X[:, 1] + rng.normal(size=200)
    counts = rng.poisson(30, (2, 3, 2))
    for path in (
        glm_path(X, y),
        bisector.lars_path(X, y),
        bisector.graph_path(X[:, :4]),
        bisector.table_path(counts),
    ):
        auto, bic = path.select().criterion, path.select("bic").criterion
        assert (auto.name, auto.step, auto.value) == ("bic", bic.step, bic.value)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("columns", [55, 400])
def test_noise_gives_next_to_no_terms(rng, family, columns):
    sizes = [
        len(
            glm_path(rng.normal(size=(60, columns)), response(family, np.zeros(60), rng), family)
            .select()
            .terms
        )
        for _ in range(5)
    ]
    assert sum(sizes) <= 2


@pytest.mark.parametrize("family", FAMILIES)
def test_signal_among_many_columns_is_found(rng, family):
    X = rng.normal(size=(300, 600))
    y = response(family, X[:, :3].sum(axis=1) * (1.2 if family == "binomial" else 0.6), rng)
    terms = glm_path(X, y, family).select().terms
    assert terms[:3] == [0, 1, 2] and len(terms) <= 4


def test_other_paths_take_no_noise(rng):
    assert sum(len(bisector.graph_path(rng.normal(size=(40, 30))).select().edges) for _ in range(4)) <= 1
    paths = [bisector.lars_path(rng.normal(size=(50, 300)), rng.normal(size=50)) for _ in range(4)]
    assert sum(len(path.select().terms) for path in paths) <= 1


def test_a_wide_forward_path_is_judged_by_its_refits(rng):
    X = rng.normal(size=(100, 1000))
    assert bisector.lars_path(X, X[:, :3].sum(axis=1) + rng.normal(size=100)).select().terms == [0, 1, 2]


def test_overdispersed_counts_and_proportions(rng):
    X = rng.normal(size=(400, 12))
    counts = rng.negative_binomial(1, 1 / (1 + np.exp(2 + X[:, 0])))
    model = glm_path(X, counts, "poisson").select()
    assert 0 in model.terms and "varies" in model.summary()
    assert len(model.terms) <= 2 < 6 < len(glm_path(X, counts, "poisson").select("bic").terms)
    shares = rng.binomial(50, rng.beta(2, 2, 400)) / 50
    assert glm_path(X, shares, "binomial", sample_weight=np.full(400, 50)).select().terms == []


def test_large_poisson_effects_are_not_taken_for_overdispersion(rng):
    X = rng.normal(size=(200, 300))
    assert glm_path(X, rng.poisson(np.exp(X[:, :5].sum(axis=1))), "poisson").select().terms == [0, 1, 2, 3, 4]


def test_events_over_short_exposures_are_not_overdispersed(rng):
    X = rng.normal(size=(1500, 3))
    times = rng.weibull(0.3, 1500) * np.exp(-X[:, 0])
    path = glm_path(X, 1.0 * (times < 1), "poisson", offset=np.log(np.minimum(times, 1)))
    assert path.select().criterion.value == path.select("bic").criterion.value


@pytest.mark.parametrize("family", ["quasi_poisson", "tweedie"])
def test_rare_events_do_not_shrink_the_dispersion(rng, family):
    y = 1.0 * (np.arange(100) < 4)
    assert (
        sum(len(glm_path(rng.normal(size=(100, 12)), y, family).select("bic").terms) for _ in range(10)) <= 8
    )


def test_a_selected_model_has_its_own_shape_and_dispersion(rng):
    X = rng.normal(size=(150, 400))
    y = response("negative_binomial", 0.8 * X[:, 0], rng)
    model = glm_path(X, y, "negative_binomial").select()
    fit = sm.NegativeBinomial(y, sm.add_constant(X[:, model.support])).fit(method="newton", disp=0)
    assert [model.coef[0], 1 / model.family.shape] == pytest.approx(fit.params[[1, -1]], rel=1e-4)
    assert model.log_likelihood == pytest.approx(fit.llf)
    model = glm_path(X[:, :5], y, "quasi_poisson").select(size=1)
    fit = sm.GLM(y, sm.add_constant(X[:, 0]), sm.families.Poisson()).fit(scale="X2")
    assert [model.dispersion, model.family.dispersion] == pytest.approx([fit.scale] * 2, rel=1e-5)


def test_no_estimator_fits_worse_than_the_intercept(rng):
    for _ in range(10):
        X, y = np.exp(2 * rng.normal(size=(100, 15))), rng.poisson(0.1, 100) + (np.arange(100) < 2)
        model = BisectorRegressor("quasi_poisson").fit(X, y).model_
        assert model.deviance <= model.null_deviance * (1 + 1e-9)


def test_rows_are_told_apart_by_their_last_columns(rng):
    X = rng.normal(size=(300, 5))
    y = X[:, :3].sum(axis=1) + rng.logistic(size=300) > 0
    assert glm_path(np.c_[np.zeros((300, 2500)), X], y, "binomial").select().terms == [2500, 2501, 2502]


def test_cox_folds_are_scored_by_what_they_add(rng):
    X = rng.normal(size=(40, 2))
    y = response("cox", 1.5 * X[:, 0], rng)
    chosen = glm_path(X, y, "cox").select("cv", cv=40)
    assert chosen.coef[0] > 1
    # With no terms, a row adds the log of the largest risk set, whichever row it is.
    assert chosen.criterion.values[-1] == pytest.approx(2 * np.log(40))


def test_an_infinite_score_costs_only_its_fold():
    sizes, weights = np.array([0, 1]), np.ones(3)
    assert choose_by_folds(np.array([[2, 1], [2, np.inf], [2, 1]]), weights, sizes, False).step == 1
    with pytest.raises(ValueError, match="every fold"):
        choose_by_folds(np.array([[2, np.inf]] * 3), weights, sizes, False)


def test_a_tie_at_the_chosen_size_is_reported():
    X = np.array([[a, b, c] for a in (-1, 1) for b in (-1, 1) for c in (-1, 1)], float)
    y = X @ [1, 1, 3] + 0.3 * X.prod(axis=1)
    for path in (glm_path(X, y), bisector.lars_path(X, y)):
        assert any("tie" in note and "x0" in note and "x1" in note for note in path.select(size=2).notes)
        assert not any("tie" in note for note in path.select(size=1).notes)


@pytest.mark.parametrize("family", ["poisson", "quasi_poisson", "negative_binomial", "gamma"])
def test_aggregated_data_keep_their_clear_effects(family):
    frame, y = pd.DataFrame({"g": list("abcdabc")}), [10, 100, 1000, 5000, 12, 95, 1020]
    assert (
        glm_path(frame, y, family).select().terms
        == ["g"]
        == BisectorRegressor(family).fit(frame, y).model_.terms
    )


def test_collett_s_budworms():
    frame = pd.DataFrame({"sex": list("MMMMMMFFFFFF"), "dose": list("abcdef") * 2})
    dead = np.array([1, 4, 9, 13, 18, 20, 0, 2, 6, 10, 12, 16])
    assert glm_path(frame, dead / 20, "binomial", sample_weight=20).select().terms == ["sex", "dose"]


def test_the_estimators_take_next_to_no_wide_noise(rng):
    for estimator, responses in [
        (BisectorRegressor(), 1),
        (bisector.GroupLars(), 1),
        (BisectorRegressor(), 4),
    ]:
        ys = (rng.normal(size=(60, 1)) + 0.3 * rng.normal(size=(60, responses)) for _ in range(12))
        assert sum(len(estimator.fit(rng.normal(size=(60, 300)), y.squeeze()).model_.terms) for y in ys) <= 12


@pytest.mark.parametrize(
    "draw", [lambda rng: rng.lognormal(size=(100, 600)), lambda rng: 1.0 * (rng.random((100, 600)) < 0.03)]
)
def test_outliers_of_y_do_not_pick_columns(rng, draw):
    for select in (lambda *data: glm_path(*data).select(), lambda *data: bisector.lars_path(*data).select()):
        assert sum(len(select(draw(rng), rng.lognormal(size=100)).terms) for _ in range(8)) <= 4


def test_heavy_tails_that_a_column_explains_hide_no_other(rng):
    X = np.c_[rng.lognormal(0, 1.5, (100, 300)), rng.normal(size=100)]
    assert glm_path(X, X[:, 0] + 0.8 * X[:, 300] + rng.normal(size=100)).select().terms == [0, 300]
