from tests.support.history import analyzed, modelled  # noqa: F401
from tests.support.model import model  # noqa: F401
