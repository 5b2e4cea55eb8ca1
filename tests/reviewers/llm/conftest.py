from tests.support.reading import proposal  # noqa: F401
