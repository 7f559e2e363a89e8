"""Loop transformations that passes share. They rewrite what they are given, and decide nothing."""
