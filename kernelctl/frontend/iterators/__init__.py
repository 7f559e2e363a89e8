"""What a `for` can run over, and what else consumes it."""
