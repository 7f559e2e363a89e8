"""Type inference where control flow merges: after branches, around loops and at returns."""
