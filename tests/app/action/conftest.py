import pytest

from tests.support.action import Runner


@pytest.fixture
def repo(github):
    files = {"cart.py": "def total(prices):\n    return sum(prices)\n"}
    return github.create_repo("org/widgets", files, installed=False)


@pytest.fixture
def action(repo, model, tmp_path):
    return Runner(repo, model, tmp_path)
