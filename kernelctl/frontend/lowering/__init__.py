"""Syntax to IR: the rule for each statement, expression and call."""
