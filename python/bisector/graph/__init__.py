"""Gaussian graphical models: the bisector path through the edges, and the graph chosen from it."""

from bisector.graph._model import GraphModel
from bisector.graph._path import GraphPath, graph_path

__all__ = ["GraphModel", "GraphPath", "graph_path"]
