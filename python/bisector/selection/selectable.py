"""`select` and `stability`, for every kind of path."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import bisector.selection.criteria  # noqa: F401  (registers them)
from bisector.foundations.resampling import map_resamples
from bisector.foundations.runtime import Progress
from bisector.foundations.validation import check_choice, is_number
from bisector.selection.nested import NestedModels, Request, Resampled

if TYPE_CHECKING:
    import pandas as pd

Model = TypeVar("Model")


class Selectable(Generic[Model]):
    _kind: ClassVar[type[NestedModels]]
    _notes_at: Callable[[int], list[str]]

    def _models(self, request: Request) -> NestedModels:
        raise NotImplementedError

    def select(
        self,
        criterion: str = "auto",
        refit: bool | str = True,
        size: int | None = None,
        *,
        gamma: float | None = None,
        cv: Any = 5,
        cv_groups: Any = None,
        one_standard_error: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        n_threads: int | None = None,
        progress: Progress = None,
        **options: Any,
    ) -> Model:
        """Choose one of the path's models.

        Parameters
        ----------
        criterion : {"auto", "bic", "aic", "aicc", "ebic", "evidence", "cv", "cp", "average"}
            "auto" is BIC, extended where the candidates are many, and scaled for overdispersion. "cv" reruns
            the whole procedure in each fold. "evidence" is for regressions, tables and graphs, and "cp" for
            forward paths. "average" gives a regression's `average().sparse()`.
        refit : bool or "ridge"
            True refits by maximum likelihood, and False keeps the path's shrunken estimates. "ridge" shrinks
            the refit of a regression, a table or a graph, as "evidence" always does for the first two.
        size : int, optional
            Take the model with this many candidate terms, whatever the criterion.
        gamma : float, optional
            EBIC's weight on the number of models: by default 1, or for a graph 0.5.
        cv : int, scikit-learn splitter, or pairs of row numbers
            A number gives shuffled folds, stratified by class or by whether a count is 0. A table takes only
            a number, and splits its respondents.
        cv_groups : array, optional
            One label per row, for splitters that keep groups together.
        one_standard_error : bool
            Take the smallest model within one standard error of the best.
        random_state : int or numpy Generator
        n_jobs, n_threads : int, optional
            Folds to run at once, through joblib; and the threads of them all.
        progress : bool or function of (done, total), optional
            It counts folds.
        sigma2 : float
            For a forward path: the error variance, if it is known.
        ridge : "auto" or a number below 1
            For a graph: how far its refit's covariance is shrunk. `refit="ridge"` means "auto".
        prune : bool
            For a table: keep the chosen highest interactions, select among the lower, and so on down.
        """
        resampling = cv, cv_groups, one_standard_error, random_state, n_jobs, n_threads, progress
        models = self._models(self._checked(Request(criterion, refit, size, gamma, *resampling, options)))
        chosen = models.choose()
        model = models.finish(chosen, self._notes_at(chosen.step) + models.notes)
        if chosen.name == "size":
            chosen.values[chosen.step] = model.deviance
        return model

    def stability(
        self, criterion: str = "auto", *, n_subsamples: int = 100, fraction: float = 0.5, **options: Any
    ) -> pd.Series:
        """How often each term is chosen when the whole procedure is rerun on subsamples.

        Each subsample has this `fraction` of the rows or respondents. `options` are those of `select`.
        """
        import pandas as pd

        request = self._request(criterion, **options)
        models = self._models(replace(request, n_jobs=None, progress=None))
        if not isinstance(models, Resampled):
            raise ValueError("stability needs the rows of the data, and this kind of path has none")

        def terms_of(subsample: Any, threads: int) -> list[Any]:
            rerun = models.rerun(subsample, threads)
            return rerun.terms(rerun.choose())

        subsamples = models.subsamples(n_subsamples, fraction)
        threads = models.runtime.threads
        found = frequencies(models.labels, terms_of, subsamples, request.n_jobs, threads, request.progress)
        index = pd.Index(list(found), name="term", tupleize_cols=False)
        return pd.Series(list(found.values()), index, float, "frequency")

    def _request(
        self, criterion: str = "auto", refit: bool | str = True, size: Any = None, **given: Any
    ) -> Request:
        """With `select`'s defaults."""
        usual = {name: given.pop(name, value) for name, value in (self.select.__kwdefaults__ or {}).items()}
        return self._checked(Request(criterion, refit, size, **usual, options=given))

    def _checked(self, request: Request) -> Request:
        kind, name, gamma = self._kind, request.criterion, request.gamma
        name = name.lower() if isinstance(name, str) else name
        if name != "size" or request.size is None:
            check_choice("criterion", name, kind.criteria())
        check_choice("refit", request.refit, kind.refits)
        if gamma is not None and not is_number(gamma, 0):
            raise ValueError(f"gamma must be a number from 0 up, not {gamma!r}")
        if foreign := sorted(request.options.keys() - kind.options.keys()):
            raise TypeError(f"the select of a {type(self).__name__} has no argument {foreign[0]!r}")
        return replace(
            request,
            criterion=name if request.size is None else "size",
            refit=request.refit if request.refit == "ridge" else bool(request.refit),
            options=kind.options | request.options,
        )


def frequencies(
    labels: Sequence[Any],
    terms_of: Callable[[Any, int], list[Any]],
    subsamples: Sequence[Any],
    n_jobs: int | None,
    n_threads: int | None,
    progress: Progress,
) -> dict[Any, float]:
    """For these labels and any other that is chosen, the share of the subsamples; the greatest first."""
    counts = Counter(dict.fromkeys(labels, 0))
    for terms in map_resamples(terms_of, subsamples, "subsample", n_jobs, n_threads, progress):
        counts.update(terms)
    return {label: count / len(subsamples) for label, count in counts.most_common()}
