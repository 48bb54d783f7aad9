"""Each kind of model: how its path starts, and how its steps are fitted."""
