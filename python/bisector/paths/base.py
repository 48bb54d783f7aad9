"""What every bisector path has, whatever its model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.foundations.report import text_table
from bisector.foundations.validation import Floats, Ints
from bisector.paths.trace import Trace

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class BisectorPath:
    """A nested sequence of models. Step 0 is the starting model, and each later step has one term fewer.

    Attributes
    ----------
    order : list
        The terms, as they leave.
    screened_out : list
        The terms that a screen left out of the starting model.
    notes : list of str
        What was done to make a start exist, and why.
    tol : float
        The accuracy asked for, in standard errors of the starting model.
    """

    order: list[Any]
    screened_out: list[Any]
    notes: list[str]
    tol: float
    _trace: Trace

    def __post_init__(self) -> None:
        note = f"Rounding limits the path's accuracy to about {self._trace.error:.1g} standard errors."
        if self._trace.error > self.tol and note not in self.notes:
            self.notes.append(note)

    def _notes_at(self, step: int) -> list[str]:
        """For the model of this step."""
        if not self._trace.is_tied(step, self.tol):
            return list(self.notes)
        gone, stays = self._dropped_names()[step - 1 : step + 1]
        return [
            *self.notes,
            f"At this size the path has a tie between {stays}, which is in the model, and {gone}.",
        ]

    @property
    def n_steps(self) -> int:
        return len(self.order)

    @property
    def radius(self) -> Floats:
        """Per step, the square root of twice its divergence per parameter of a term."""
        return self._trace.radii

    @property
    def n_terms(self) -> Ints:
        """How many candidate terms are left at each step."""
        return np.arange(self.n_steps, -1, -1)

    @property
    def n_parameters(self) -> Ints:
        """How many parameters are free at each step, the kept ones included."""
        return self._trace.parameter_counts

    def _title(self) -> str:
        raise NotImplementedError

    def _term_name(self, term: Any) -> str:
        return str(term)

    def _dropped_names(self) -> list[str]:
        return [self._term_name(term) for term in self.order]

    def _remaining_radius(self) -> Floats:
        """The x axis of plots: 0 at the smallest model."""
        return np.append(np.cumsum(self.radius[::-1])[::-1], 0.0)

    def to_frame(self) -> pd.DataFrame:
        """One row per step: the term that left to reach it, the radius, and the size of the model."""
        import pandas as pd

        columns = {
            "dropped": ["", *self._dropped_names()],
            "radius": np.append(np.nan, self.radius),
            "terms": self.n_terms,
            "parameters": self.n_parameters,
        }
        return pd.DataFrame(columns).rename_axis("step")

    def __repr__(self) -> str:
        columns = {
            "step": [str(step) for step in range(1, self.n_steps + 1)],
            "dropped": self._dropped_names(),
            "radius": [f"{radius:.4f}" for radius in self.radius],
            "parameters": [str(count) for count in self.n_parameters[1:]],
        }
        return "\n".join([f"{self._title()}, {self.n_steps:,} steps", text_table(columns, 14), *self.notes])
