import pytest

from .server import FakeGitHub


@pytest.fixture
def github(tmp_path_factory):
    with FakeGitHub(tmp_path_factory.mktemp("github")) as fake:
        yield fake
