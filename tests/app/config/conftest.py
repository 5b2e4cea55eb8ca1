from tests.support.clients import connect, session  # noqa: F401
from tests.support.github.fixtures import github  # noqa: F401
