"""What suites share: timing, peers, memory and tables. Peers' environments import this without bisector."""
