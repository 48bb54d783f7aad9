"""Locally D-optimal designs: where to run the next experiment, and how often."""

from bisector.design.algebra import Binomial, binomial_equations, information_vertices
from bisector.design.design import Design
from bisector.design.glm import d_optimal
from bisector.design.rasch import RaschModel, rasch_poisson
from bisector.design.regions import OptimalityMap, optimality_map
from bisector.design.saturated import (
    Inequalities,
    corner_design,
    corner_inequalities,
    optimal_saturated_designs,
    saturated_inequalities,
)

__all__ = [
    "Binomial",
    "Design",
    "Inequalities",
    "OptimalityMap",
    "RaschModel",
    "binomial_equations",
    "corner_design",
    "corner_inequalities",
    "d_optimal",
    "information_vertices",
    "optimal_saturated_designs",
    "optimality_map",
    "rasch_poisson",
    "saturated_inequalities",
]
