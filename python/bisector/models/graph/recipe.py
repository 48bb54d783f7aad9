"""The way to select a graph that did best in our trials. The estimator and the command line default to it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from bisector.foundations.runtime import Progress, Runtime, running
from bisector.models.graph.final import CROWDED
from bisector.models.graph.model import GraphModel
from bisector.models.graph.path import GraphPath, path_of
from bisector.models.graph.sample import Sample, read_sample
from bisector.models.graph.start import MOST_PARAMETERS, Settings, most_candidates, ranking_ridge

FIRST_PER_NODE, LEAST_CANDIDATES = 3, 300


def select_graph(
    start: dict[str, Any], data: dict[str, Any], n_threads: int | None, progress: Progress, **options: Any
) -> tuple[GraphPath, GraphModel]:
    """Reads "auto" as a heavy ridge, and as a screen that widens while the chosen graph fills it.

    `data` goes to `read_sample`, `start` to `Settings.read`, and `options` to `select`.
    """
    with running(n_threads, progress) as runtime:
        sample = read_sample(runtime, **data)
        return _widen(sample, Settings.read(sample.labels, **start), runtime, options)


def _widen(
    sample: Sample, settings: Settings, runtime: Runtime, options: dict[str, Any]
) -> tuple[GraphPath, GraphModel]:
    nodes = len(sample.labels)
    if settings.ridge == "auto":
        settings = replace(settings, ridge=ranking_ridge(sample.correlation, sample.n, runtime))
    count = max(FIRST_PER_NODE * nodes, LEAST_CANDIDATES, options.get("size") or 0)
    most = int(min(max(MOST_PARAMETERS - nodes, count), most_candidates(nodes, sample.n)))
    while True:
        screen = min(count, most) if settings.screen == "auto" else settings.screen
        path = path_of(sample, replace(settings, screen=screen), runtime)
        model = path.select(n_threads=runtime.threads, **options)
        roomy = not path.screened_out or path.n_terms[model.step] <= CROWDED * path.n_steps
        if roomy or settings.screen != "auto" or count >= most:
            return path, model
        count *= 2
