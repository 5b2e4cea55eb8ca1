"""The real commands, with a GitHub that only HTTPS_PROXY reaches."""

import os
import re
from urllib.parse import urlsplit

import pytest

from tests.app.web.setup.test_pages import NO_APP, send_to_github
from tests.support.action import Runner
from tests.support.browser import Visitor
from tests.support.https_proxy import behind_a_proxy
from tests.support.server import until
from tests.support.status import look
from tests.support.thread import BODY

BROKEN = {"a.py": "print(missing)\n"}


@pytest.fixture
def browser(github):
    return Visitor(github.url)


@pytest.fixture
def proxy(github, browser, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with behind_a_proxy(github, tmp_path) as variables:
        yield variables


def test_from_set_up_to_a_status(github, browser, proxy, spawn_ally):
    server = spawn_ally(**NO_APP | proxy)
    owner = Visitor(server.url)
    owner.get(re.search(r"http\S+token=\S+", "".join(server.output))[0])
    action, manifest = send_to_github(github, owner)
    back = browser.post(
        urlsplit(action)._replace(scheme="", netloc="").geturl(), {"manifest": manifest}
    )
    assert owner.get(back.location).location == "/setup/install"

    pr = github.create_repo().open_pull(BROKEN, body=BODY)
    until(lambda: pr.reviews)
    server.settle()
    assert "missing" in pr.reviews[0].body and github.git_requests

    doctor = server.command("doctor").stdout
    assert "GitHub accepts the key" in doctor
    assert "proxy-password" not in doctor + "".join(server.output)
    assert look(pr, **proxy).code == 1
    assert look(pr, **proxy, NO_PROXY="127.0.0.1").code == 2


def test_the_action(github, proxy, model, tmp_path):
    repo = github.create_repo(installed=False)
    repo.open_pull(BROKEN, body=BODY)
    _, wait = Runner(repo, model, tmp_path).spawn(**proxy, ALLY_MODEL="none")
    assert wait().outputs["verdict"] == "blocked" and github.git_requests
