from tests.support.reading import pull  # noqa: F401
