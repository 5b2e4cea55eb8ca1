pytest_plugins = [
    "tests.support.github.fixtures",
    "tests.support.model",
    "tests.support.server",
]
