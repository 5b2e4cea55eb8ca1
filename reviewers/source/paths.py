"""What a path says about a file's purpose."""

import re
from functools import lru_cache

_TEST = re.compile(
    r"(?:^|[/_.-])(?:tests?|specs?|testing|e2e|conftest|mocks?|playground)(?:$|[/_.-])|(?-i:[a-z]Tests?[./])"
    r"|^t/",
    re.I,
)
_FIXTURE = re.compile(
    r"(?:^|/)(?:[\w.-]{0,40}fixtures?_{0,2}|test[_-]?(?:data|cases|files|resources)|_*snapshots?_*"
    r"|corpus|golden|baselines|tests?/(?:data|cases|resources|inputs?|samples|files))/",
    re.I,
)
_BROKEN = re.compile(
    r"(?<![a-z])(?:invalid|broken|malformed|corrupt|bad|conflict|error|fail|syntax|unparse?able)",
    re.I,
)
_EXAMPLE = re.compile(r"(?:^|[/_.-])(?:examples?|samples?|demos?|dummy|fake)(?:$|[/_.-])", re.I)


def is_fixture(path: str) -> bool:
    """Input for tests, which is often wrong on purpose."""
    return bool(_FIXTURE.search(path))


@lru_cache(maxsize=256)
def is_test(path: str) -> bool:
    return is_fixture(path) or bool(_TEST.search(path))


def is_example(path: str) -> bool:
    return bool(_EXAMPLE.search(path))


def is_meant_to_be_broken(path: str) -> bool:
    """A test input whose path says that it is broken. `tests/test_errors.py` is not an input."""
    folder, _, name = path.rpartition("/")
    is_input = is_fixture(path) or (is_test(folder) and not is_test(name))
    return is_input and bool(_BROKEN.search(path))
