"""Real frames through every path and estimator. bench/suites/sweep.py tabulates the outcomes."""
