"""What every selected model has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from bisector.foundations.report import Section, Summary
from bisector.foundations.saving import Savable
from bisector.selection.criterion import Criterion

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

CAUTION = "Standard errors, intervals and p-values ignore the selection, so they overstate the evidence."
_MOST_ROWS_AT_A_GLANCE = 30


class SelectedModel(Savable):
    """A kind gives its name, facts, estimates and figures. The summary and the report are made from those."""

    criterion: Criterion
    notes: Sequence[str]
    _index: ClassVar[str | None] = None  # the column of `_columns_at` that names the rows

    def _name(self) -> str:
        raise NotImplementedError

    def _facts(self) -> dict[str, Any]:
        raise NotImplementedError

    def _columns_at(self, level: float) -> dict[str, Any]:
        raise NotImplementedError

    def _cautions(self, level: float) -> list[str]:
        return [CAUTION]

    def _figures(self) -> dict[str, Callable[[], object]]:
        return {}

    @property
    def step(self) -> int:
        """Its place on the path."""
        return self.criterion.step

    def section(self, level: float = 0.95) -> Section:
        """The parts of the summary, as data."""
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, not {level!r}")
        chosen = self.criterion
        return Section(
            f"{self._name()}, chosen by {chosen.title}",
            {"Criterion": chosen.title, "Criterion value": chosen.value, "Step": self.step, **self._facts()},
            [*self._cautions(level), *self.notes],
            self._columns_at(level),
            {"The criterion along the path": self.plot_criterion, **self._figures()},
        )

    def summary(self, level: float = 0.95) -> Summary:
        """The fit, its notes and its estimates: as text, or in a notebook as a table."""
        return Summary.of(self.section(level))

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """The estimates. Any standard errors, and intervals at this level, ignore the selection."""
        import pandas as pd

        frame = pd.DataFrame(self.section(level).table)
        return frame if self._index is None else frame.set_index(self._index)

    def plot_criterion(self, ax: Axes | None = None) -> Axes:
        """The criterion along the path."""
        return self.criterion.plot(ax)

    def __repr__(self) -> str:
        return self.section().text(_MOST_ROWS_AT_A_GLANCE)

    def _repr_html_(self) -> str:
        return self.section().html()
