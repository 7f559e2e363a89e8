def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite tests/frontend/golden")
