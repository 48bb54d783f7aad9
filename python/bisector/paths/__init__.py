"""Running the engine, and what every bisector path holds."""
