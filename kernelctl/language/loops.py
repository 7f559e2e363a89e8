"""The parallel loop."""


def prange(*bounds: int) -> range:
    """Like `range`, and says that the iterations may run in any order."""
    return range(*bounds)
