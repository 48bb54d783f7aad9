"""Plots of many terms, and of long names."""

import itertools

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from graph_data import chain

import bisector

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def survey(questions):
    names = [f"How satisfied are you with the service, item {i}" for i in range(questions)]
    return pd.DataFrame(chain(500, questions, 0.6), columns=names)


def test_long_names_stay_apart_when_shortened():
    labels = {text.get_text() for text in bisector.graph_path(survey(5)).plot().texts}
    assert len(labels) == 10 and max(map(len, labels)) <= 32


@pytest.mark.parametrize(("questions", "named"), [(9, 9), (50, 50), (100, 5)])
def test_the_names_in_a_network_do_not_overlap(questions, named):
    ax = bisector.BisectorGraph().fit(survey(questions)).model_.plot()
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) >= named
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_a_potentials_plot_names_the_last_terms_to_leave():
    path = bisector.potential_path(lambda t: (t @ t / 2, t, np.eye(40)), np.arange(1, 41), np.zeros(40))
    assert {int(text.get_text()) for text in path.plot().texts} == set(range(25, 40))
