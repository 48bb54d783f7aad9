"""Gaussian graphical models: the bisector path through the edges, and the graph chosen from it."""

from bisector.models.graph.model import GraphModel
from bisector.models.graph.nested import Graphs
from bisector.models.graph.path import GraphPath, graph_path
from bisector.models.graph.recipe import select_graph

__all__ = ["GraphModel", "GraphPath", "Graphs", "graph_path", "select_graph"]
