"""Locally D-optimal designs: where to run the next experiment, and how often."""

from bisector.design._algebra import Binomial, binomial_equations, information_vertices
from bisector.design._design import Design
from bisector.design._glm import d_optimal
from bisector.design._rasch import RaschModel, rasch_poisson
from bisector.design._regions import OptimalityMap, optimality_map
from bisector.design._saturated import (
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
