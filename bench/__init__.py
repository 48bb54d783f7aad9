"""Benchmarks against other packages. docs/benchmarks.md says how to run and extend them."""
