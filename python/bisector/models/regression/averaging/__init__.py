"""A predictor that averages over models, and the sparse models closest to it. docs/averaging.md has the method."""
