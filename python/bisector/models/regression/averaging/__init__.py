"""A predictor that averages over models, and the sparse models closest to it. See docs/averaging.md."""
