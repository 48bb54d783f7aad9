# Written by tests/test_stubs.py from the bindings' signatures. Submodules appear as classes.
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

from numpy.typing import ArrayLike, NDArray

Indices: TypeAlias = Sequence[int] | NDArray[Any]

def instruction_set() -> str: ...
def product(left: NDArray[Any], right: NDArray[Any], runtime: object, single: bool = ...) -> NDArray[Any]: ...

class Cholesky:
    def __init__(self, symmetric: ArrayLike, runtime: object, tolerance: float = ...) -> None: ...
    @property
    def dependent(self) -> list[int]: ...
    @property
    def log_determinant(self) -> float: ...
    @property
    def inverse_factor(self) -> NDArray[Any]: ...
    @property
    def inflation(self) -> float: ...
    def solve(self, arg0: NDArray[Any], arg1: object) -> NDArray[Any]: ...
    def inverse(self, arg0: object) -> NDArray[Any]: ...

class ConvergenceError(RuntimeError): ...

class Model:
    @property
    def size(self) -> int: ...
    def information(
        self, theta: ArrayLike, coordinates: Indices, runtime: object, single: bool = ...
    ) -> NDArray[Any]: ...
    def factor_information(
        self, theta: ArrayLike, coordinates: Indices, runtime: object, accuracy: float, rank_tolerance: float
    ) -> Cholesky: ...
    def change(
        self,
        theta: ArrayLike,
        moved: Indices,
        moves: ArrayLike,
        wanted: Indices,
        runtime: object,
        divergence: bool = ...,
        single: bool = ...,
    ) -> tuple[NDArray[Any], NDArray[Any]]: ...
    def contains(self, theta: ArrayLike, runtime: object) -> bool: ...
    def inside(self, theta: ArrayLike, kept: Indices, runtime: object) -> NDArray[Any] | None: ...
    def curvature(
        self, theta: ArrayLike, moved: Indices, move: ArrayLike, runtime: object
    ) -> NDArray[Any] | None: ...
    def largest_shift(self, theta: ArrayLike, moved: Indices, move: ArrayLike, runtime: object) -> float: ...

class PenalisedModel(Model):
    def __init__(self, base: Model, rows: Indices, cols: Indices, values: ArrayLike) -> None: ...

class Fit:
    @property
    def theta(self) -> NDArray[Any]: ...
    @property
    def exists(self) -> bool: ...
    @property
    def escape(self) -> NDArray[Any]: ...
    @property
    def factor(self) -> Cholesky: ...

def minimise(
    model: Model,
    start: ArrayLike,
    free: Indices,
    runtime: object,
    tolerance: float = ...,
    certify: bool = ...,
    information_accuracy: float = ...,
    guide: Cholesky | None = ...,
) -> Fit: ...
def fit_start(
    model: Model,
    start: ArrayLike,
    free: Indices,
    kept: int,
    runtime: object,
    tolerance: float,
    kept_at_every_step: bool,
    guide: Cholesky | None = ...,
) -> Fit: ...
def settle(
    model: Model,
    feasible: ArrayLike,
    target: ArrayLike,
    kept: Indices,
    runtime: object,
    tolerance: float = ...,
) -> NDArray[Any]: ...
def trace(
    model: Model, start: Fit, sizes: Indices, runtime: object, tolerance: float, kept_at_every_step: bool
) -> dict: ...
def trace_from(
    model: Model,
    maximum: ArrayLike,
    free: Indices,
    sizes: Indices,
    runtime: object,
    tolerance: float,
    kept_at_every_step: bool,
) -> dict: ...
def trace_part(
    model: Model,
    theta: ArrayLike,
    free: Indices,
    sizes: Indices,
    radius: float,
    runtime: object,
    tolerance: float,
) -> NDArray[Any]: ...
def trace_normal(
    gram: NDArray[Any],
    factor: Cholesky,
    cross: ArrayLike,
    count: float,
    known: bool,
    beta: ArrayLike,
    variance: float,
    sizes: Indices,
    runtime: object,
    tolerance: float,
) -> tuple[dict, NDArray[Any]]: ...
def trace_normal_part(
    gram: NDArray[Any],
    factor: Cholesky,
    cross: ArrayLike,
    count: float,
    known: bool,
    beta: ArrayLike,
    variance: float,
    sizes: Indices,
    runtime: object,
    radius: float,
) -> tuple[NDArray[Any], float]: ...

class PythonModel(Model):
    def __init__(self, size: int, methods: object) -> None: ...

class Design:
    def times(self, columns: Indices, coefficients: NDArray[Any], runtime: object) -> NDArray[Any]: ...
    def transposed_times(
        self, columns: Indices, values: NDArray[Any], runtime: object, single: bool = ...
    ) -> NDArray[Any]: ...
    def gram(
        self, columns: Indices, weights: NDArray[Any], runtime: object, single: bool = ...
    ) -> NDArray[Any]: ...

class DenseDesign(Design):
    def __init__(
        self, x: NDArray[Any], centres: ArrayLike, spreads: ArrayLike, rows: NDArray[Any] | None = ...
    ) -> None: ...

def column_moments(
    x: NDArray[Any], weights: NDArray[Any], runtime: object, rows: NDArray[Any] | None = ...
) -> NDArray[Any]: ...
def fourth_powers(
    x: NDArray[Any],
    weights: NDArray[Any],
    centres: ArrayLike,
    spreads: ArrayLike,
    runtime: object,
    rows: NDArray[Any] | None = ...,
) -> NDArray[Any]: ...

class SparseMatrix:
    def __init__(
        self, rows: int, starts: NDArray[Any], row_of: NDArray[Any], values: NDArray[Any]
    ) -> None: ...
    def moments(self, weights: NDArray[Any], runtime: object) -> NDArray[Any]: ...

class SparseDesign(Design):
    def __init__(
        self, x: SparseMatrix, centres: ArrayLike, spreads: ArrayLike, dense: Design, replaced: Indices
    ) -> None: ...

class Family: ...

def logistic_family() -> Family: ...
def poisson_family() -> Family: ...

class Glm(Model):
    def __init__(
        self, design: Design, family: Family, y: ArrayLike, weights: ArrayLike, offset: ArrayLike
    ) -> None: ...

def probit_family() -> Family: ...
def cloglog_family() -> Family: ...
def negative_binomial_family(shape: float) -> Family: ...
def power_family(variance_power: float, link_power: float) -> Family: ...
def callback_family(expand_address: int, loss_address: int) -> Family: ...
def dispersed(base: Model, scale: float) -> Model: ...
def multinomial_model(
    design: Design, contrasts: ArrayLike, shares: ArrayLike, weights: ArrayLike, offset: ArrayLike
) -> Model: ...

class RiskSets:
    def __init__(
        self, times: NDArray[Any], events: NDArray[Any], weights: ArrayLike, repeated: bool = ...
    ) -> None: ...
    @property
    def event_times(self) -> list[float]: ...
    def loss(self, eta: ArrayLike) -> float: ...
    def residuals(self, eta: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]: ...
    def log_hazards(self, eta: ArrayLike) -> NDArray[Any]: ...

def cox_model(design: Design, sets: RiskSets, offset: ArrayLike) -> Model: ...
def potential_model(
    potential: Callable[[NDArray[Any]], tuple[float, ArrayLike, ArrayLike]], statistic: ArrayLike
) -> Model: ...
def group_lasso(
    information: NDArray[Any],
    gradient: ArrayLike,
    start: ArrayLike,
    sizes: Indices,
    thresholds: ArrayLike,
    runtime: object,
) -> NDArray[Any]: ...

class averaging:
    class LeastSquares:
        @property
        def means(self) -> NDArray[Any]: ...

    @staticmethod
    def on_rows(
        x: object,
        centres: ArrayLike,
        spreads: ArrayLike,
        weights: ArrayLike,
        weighted_response: ArrayLike,
        intercept: bool,
        runtime: object,
    ) -> averaging.LeastSquares: ...
    @staticmethod
    def on_sums(
        gram: NDArray[Any], cross: ArrayLike, total: float, means: ArrayLike
    ) -> averaging.LeastSquares: ...
    class Block:
        def __init__(self, columns: Indices, basis: ArrayLike) -> None: ...

    class PriorTerms:
        def __init__(
            self,
            singles: Indices,
            blocks: Sequence[averaging.Block],
            variances: ArrayLike,
            weights: ArrayLike,
        ) -> None: ...

    class Hyperprior:
        def __init__(self, included: float, excluded: float, slab: float, slab_freedom: float) -> None: ...

    class Target:
        def __init__(
            self, squares: averaging.LeastSquares, terms: averaging.PriorTerms, runtime: object
        ) -> None: ...

    class Run:
        @property
        def mean(self) -> NDArray[Any]: ...
        @property
        def inclusion(self) -> NDArray[Any]: ...
        @property
        def draws(self) -> NDArray[Any]: ...
        @property
        def noise(self) -> float: ...
        @property
        def size(self) -> float: ...

    class Chain:
        def __init__(
            self,
            terms: averaging.PriorTerms,
            columns: int,
            prior: averaging.Hyperprior,
            odds: float,
            slab: float,
            seed: int,
        ) -> None: ...

    @staticmethod
    def run(
        chains: Sequence[averaging.Chain],
        targets: Sequence[averaging.Target],
        noises: ArrayLike,
        freedom: float,
        sweeps: int,
        draws: int,
        runtime: object,
    ) -> list[averaging.Run]: ...

class GaussianGraph(Model):
    def __init__(self, sample: ArrayLike, count: float, rows: Indices, cols: Indices) -> None: ...
    def loss(self, theta: ArrayLike, runtime: object) -> float: ...
    def fit(self, free: Indices, runtime: object, tolerance: float) -> NDArray[Any] | None: ...

class LogLinear(Model):
    def __init__(self, shape: Indices, parameters: Indices, counts: ArrayLike, excluded: Indices) -> None: ...
    def log_means(self, theta: ArrayLike) -> NDArray[Any]: ...

class forward:
    class Method:
        def __init__(self, value: int) -> None: ...
        @property
        def name(self) -> str: ...
        @property
        def value(self) -> int: ...
        lar: ClassVar[forward.Method]
        lasso: ClassVar[forward.Method]
        stagewise: ClassVar[forward.Method]

    class Norm:
        def __init__(self, value: int) -> None: ...
        @property
        def name(self) -> str: ...
        @property
        def value(self) -> int: ...
        one: ClassVar[forward.Norm]
        two: ClassVar[forward.Norm]
        infinity: ClassVar[forward.Norm]

    class Options:
        def __init__(
            self, arg0: forward.Method, arg1: forward.Norm, arg2: int, arg3: int, arg4: bool
        ) -> None: ...

    @staticmethod
    def trace_gram(
        arg0: NDArray[Any], arg1: Indices, arg2: ArrayLike, arg3: forward.Options, arg4: object
    ) -> tuple: ...
    @staticmethod
    def trace_rows(
        arg0: Design,
        arg1: Indices,
        arg2: ArrayLike,
        arg3: Indices,
        arg4: ArrayLike,
        arg5: forward.Options,
        arg6: object,
    ) -> tuple: ...

class optimal_design:
    class Solution:
        @property
        def points(self) -> list[int]: ...
        @property
        def weights(self) -> NDArray[Any]: ...
        @property
        def log_determinant(self) -> float: ...
        @property
        def efficiency_bound(self) -> float: ...

    @staticmethod
    def solve_subsets(
        arg0: int, arg1: Indices, arg2: ArrayLike, arg3: float, arg4: object
    ) -> optimal_design.Solution: ...
    @staticmethod
    def solve_listed(
        arg0: NDArray[Any], arg1: ArrayLike, arg2: float, arg3: object
    ) -> optimal_design.Solution: ...
    @staticmethod
    def whiten(
        arg0: NDArray[Any], arg1: ArrayLike, arg2: ArrayLike, arg3: object
    ) -> tuple[NDArray[Any], float]: ...
    @staticmethod
    def saturated_start(arg0: NDArray[Any], arg1: ArrayLike, arg2: object) -> NDArray[Any]: ...
    @staticmethod
    def exchange_runs(arg0: NDArray[Any], arg1: ArrayLike, arg2: int, arg3: object) -> NDArray[Any]: ...
