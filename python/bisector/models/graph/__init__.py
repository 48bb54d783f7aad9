"""Gaussian graphical models: the bisector path through the edges, and the graph chosen from it."""

from bisector.models.graph.model import GraphModel
from bisector.models.graph.path import GraphPath, graph_path

__all__ = ["GraphModel", "GraphPath", "graph_path"]
