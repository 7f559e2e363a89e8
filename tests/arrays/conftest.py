from tests.support.ptx_check import ptx_assembles  # noqa: F401
