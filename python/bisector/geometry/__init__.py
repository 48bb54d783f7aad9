"""Variables as vectors in subject space, after Wickens, The Geometry of Multivariate Statistics."""

from bisector.geometry.fit import LinearFit, explain
from bisector.geometry.subspaces import (
    CanonicalAngles,
    PrincipalAxes,
    canonical_correlations,
    principal_axes,
)

__all__ = [
    "CanonicalAngles",
    "LinearFit",
    "PrincipalAxes",
    "canonical_correlations",
    "explain",
    "principal_axes",
]
