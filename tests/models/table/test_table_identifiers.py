"""A column that identifies the rows is no factor of a table."""

import numpy as np
import pandas as pd
import pytest

from bisector import table_path


def respondents(rows, labels):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"who": [f"n{row % labels}" for row in range(rows)], "vote": rng.choice(2, rows)})


@pytest.mark.parametrize(
    "frame",
    [
        respondents(3000, 3000),
        respondents(3000, 3000).astype("category"),
        respondents(3000, 3000).assign(count=50),
        respondents(3000, 3000).assign(who=pd.date_range("2020-01-01", periods=3000)),
        respondents(5000, 3000),
    ],
)
def test_an_identifier_is_refused_by_name(frame):
    with pytest.raises(ValueError, match="'who' has 3,000 different labels"):
        table_path(frame)


def test_many_levels_pass_where_each_has_respondents():
    frame = respondents(600, 60)
    cells = frame.value_counts().iloc[:100]  # under two rows a level, but not two respondents
    assert table_path(frame, max_order=1).counts.shape == (60, 2)
    assert table_path(cells, max_order=1).counts.sum() == cells.sum()


def test_levels_that_never_occur_do_not_count():
    frame = respondents(3000, 3000).astype("category").iloc[np.arange(90) % 3]
    assert table_path(frame.assign(vote=np.arange(90) % 2)).counts.sum() == 90
