"""Labelled arguments are matched by their labels, or refused. Only what has none goes by position."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bisector.foundations.validation import as_pandas, is_pandas, listed

if TYPE_CHECKING:
    import pandas as pd


def is_numbered(labels: Any) -> bool:
    """Whether the labels are 0, 1, 2 and so on, as pandas gives them to what has none."""
    import pandas as pd

    return bool(pd.RangeIndex(len(labels)).equals(pd.Index(labels)))


def row_labels(given: Any, converted: Any) -> pd.Index | None:
    """The index of `as_pandas(given)`, unless the conversion made it up."""
    if not is_pandas(converted) or (converted is not given and is_numbered(converted.index)):
        return None
    return converted.index


def match_rows(X: Any, **arguments: Any) -> tuple[Any, pd.Index | None, list[Any]]:
    """X by `as_pandas`, the labels of its rows if any are given, and the arguments in the order of its rows.

    The results share one index, so that matching them again changes nothing.
    """
    table = as_pandas(X)
    labels, owner, matched = row_labels(X, table), "X", []
    for name, given in arguments.items():
        values = as_pandas(given)
        own = row_labels(given, values)
        if labels is None:
            labels, owner = own, name
        elif own is not None:
            values = in_row_order(name, values, labels, owner, may_reorder=owner == "X")
        matched.append(values)
    index = table.index if is_pandas(table) else labels
    return table, labels, [_with_index(values, index) for values in matched]


def _with_index(values: Any, index: pd.Index | None) -> Any:
    if index is None or not is_pandas(values) or len(values) != len(index):
        return values
    return values if values.index.equals(index) else values.set_axis(index)


def in_row_order(
    name: str, values: Any, labels: pd.Index | None, owner: str = "X", may_reorder: bool = True
) -> Any:
    """`values` in the order of `owner`'s row labels. A wrong length is for the caller to report."""
    if labels is None or not is_pandas(values) or len(values) != len(labels) or values.index.equals(labels):
        return values
    own = values.index
    if not (own.is_unique and labels.is_unique):
        cause = "a label is repeated"
    elif ((places := own.get_indexer(labels)) < 0).any():
        cause = f"{name} has no row {labels[places < 0].tolist()[0]!r}"
    elif not may_reorder:
        cause = "X has no index to say which order is right"
    elif is_numbered(own) or is_numbered(labels):
        # After a shuffle and reset_index the positions are right, and after a sort alone the labels are.
        cause = "one only counts the rows from 0, so it may have been reset"
    else:
        return values.iloc[places]
    raise ValueError(
        f"the index of {name} differs from that of {owner}, and {cause}; to pair the rows by label, pass "
        f"{name}.loc[{owner}.index], or by position, {name}.to_numpy()"
    )


def in_name_order(name: str, values: Any, names: Sequence[Any], axis: int = 0) -> Any:
    """`values` with one entry for each of `names` along an axis, in their order. Other entries are left out.

    Positions count only if one side is merely numbered, and the other has different labels.
    """
    if isinstance(values, Mapping):
        if absent := [repr(label) for label in names if label not in values]:
            raise ValueError(
                f"{name} needs a key for each of {listed(names)}, but has no key {listed(absent)}"
            )
        return [values[label] for label in names]
    values = as_pandas(values)
    if not is_pandas(values) or axis >= values.ndim:
        return values
    own = values.axes[axis]
    place_of = {label: place for place, label in enumerate(own)}
    absent = [repr(label) for label in names if label not in place_of]
    if is_numbered(own) and (absent or len(own) != len(names)):
        return values
    if absent and is_numbered(names):
        return values
    side = "columns" if axis else "index"
    if absent:
        raise ValueError(
            f"{name} has no label {listed(absent)} in its {side}; to go by position, pass {name}.to_numpy()"
        )
    if not own.is_unique:
        raise ValueError(f"{name} has the label {own[own.duplicated()].tolist()[0]!r} twice in its {side}")
    return values.take([place_of[label] for label in names], axis=axis)


def in_coefficient_order(name: str, values: Any, names: Sequence[Any], intercept: bool) -> Any:
    """`in_name_order` for coefficients. The intercept comes first, under whatever label is left over."""
    values = as_pandas(values)
    if isinstance(values, Mapping):
        import pandas as pd

        values = pd.Series(values)
    if not is_pandas(values) or is_numbered(values.index) or is_numbered(names):
        return values
    others = [label for label in values.index if label not in names]
    if len(others) != intercept:
        needed = f"one for the intercept, and {listed(names)}" if intercept else listed(names)
        raise ValueError(
            f"{name} has the labels {listed(list(values.index))}, but needs {needed}; "
            "to go by position, pass an array"
        )
    return in_name_order(name, values, [*others, *names])
