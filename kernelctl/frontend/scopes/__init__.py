"""Nested functions, and the variables that they share."""
