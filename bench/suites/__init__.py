"""One module per suite. Its `run(bench)` yields the tables of its part of docs/benchmarks.md."""

SUITES = [
    "glm",
    "families",
    "big",
    "prediction",
    "rivals",
    "selection",
    "graph",
    "table",
    "lars",
    "design",
    "interfaces",
    "sweep",
]
