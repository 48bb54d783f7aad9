"""What every layer uses: checked input, threads, limits, plots, reports and the stored form of results."""
