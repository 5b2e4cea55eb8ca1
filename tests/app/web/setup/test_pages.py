import json
import re
import shlex
import stat
import time
from unittest import mock

import pytest

from app.web.setup.session import print_link
from tests.support.browser import Visitor
from tests.support.server import until
from tests.support.thread import BODY

NO_APP = dict.fromkeys(
    ("ALLY_APP_ID", "ALLY_PRIVATE_KEY", "ALLY_WEBHOOK_SECRET", "ALLY_GITHUB_API_URL")
)


@pytest.fixture
def link_of(capsys):
    def link_of(server):
        print_link(server.runtime, int(server.url.rpartition(":")[2]))
        return re.search(r"http\S+", capsys.readouterr().err)[0]

    return link_of


@pytest.fixture
def begin(start_ally, link_of):
    """A server with no App, and the visitor who has opened its link."""

    def begin(**variables):
        server = start_ally(**NO_APP | variables)
        owner = Visitor(server.url)
        assert owner.get(link_of(server)).location == "/setup"
        return server, owner

    return begin


def send_to_github(github, owner, /, **changes):
    form = {"name": "Ally test", "github": "enterprise", "server": github.url}
    answer = owner.post("/setup", form | {"public_url": owner.url} | changes)
    answer = owner.get(answer.location)
    assert answer.status == 200, answer.text
    return answer.tags("form")[0]["action"], answer.tags("input", name="manifest")[0]["value"]


def create(github, owner, /, **changes):
    """Where GitHub sends the browser back to."""
    action, manifest = send_to_github(github, owner, **changes)
    return Visitor(github.url).post(action, {"manifest": manifest}).location


def shown_variables(answer):
    words = shlex.split(re.search(r"ALLY_APP_ID=.*-----END [A-Z ]+-----'", answer.text)[0])
    return dict(word.strip().split("=", 1) for word in words if "=" in word)


def reviews_a_pull_request(github, server):
    name = f"org/repository-{len(github.repos)}"
    pr = github.create_repo(name).open_pull({"a.py": "print(missing)\n"}, body=BODY)
    server.settle()
    return len(pr.reviews) == 1


def test_nobody_without_the_link_can_claim_the_server(github, start_ally, link_of):
    server = start_ally(**NO_APP)
    stranger = Visitor(server.url)
    for stage in ("before a link is printed", "after"):
        for token in ("", "guess", "%ff%00"):
            stranger.get(f"/setup/start?token={token}")
        assert not stranger.cookies, stage
        link = link_of(server)
    stranger.cookies["ally_setup"] = link.partition("=")[2]

    home = stranger.get("/")
    assert (home.status, "token=" in home.html) == (200, False)
    assert stranger.get("/setup").status == 403
    assert stranger.post("/setup", {"name": "Mine", "news": "polling"}).status == 403
    assert stranger.get("/setup/created?code=a&state=b").status == 403
    assert not github.requests


def test_a_second_server_with_no_credentials_does_not_redirect_for_ever(github, begin):
    server, owner = begin()
    owner.get(create(github, owner))
    server.runtime.credentials = None
    assert owner.get("/").status == 200


def test_the_link_opens_once_and_leaves_no_trace(start_ally, link_of, caplog):
    caplog.set_level("DEBUG", "app")
    server = start_ally(**NO_APP)
    link, owner, second = link_of(server), Visitor(server.url), Visitor(server.url)
    token = link.partition("=")[2]

    assert second.send("HEAD", link, None, {}).status == 405
    opened = owner.get(link)
    second.get(link)
    owner.get(link)

    assert (owner.get("/setup").status, second.get("/setup").status) == (200, 403)
    assert owner.get("/").location == "/setup"
    assert {"HttpOnly", "SameSite=Lax"} <= set(opened.headers["Set-Cookie"].split("; "))
    stored = b"".join(file.read_bytes() for file in server.settings.data_dir.glob("ally.db*"))
    for secret in (token, owner.cookies["ally_setup"]):
        assert secret not in caplog.text + opened.location + owner.get("/setup").html
        assert secret.encode() not in stored


def test_a_new_link_ends_what_the_old_one_began(begin, link_of):
    server, owner = begin()
    link_of(server)
    assert owner.get("/setup").status == 403


def test_a_new_link_ends_a_visit_to_github_only_in_another_browser(github, begin, link_of):
    server, owner = begin()
    back = create(github, owner)
    owner.get(link_of(server))
    assert owner.get(back.replace("/created", "/create")).status == 200

    Visitor(server.url).get(link_of(server))
    answer = owner.get(back)
    assert (answer.status, "delete the App" in answer.text) == (403, True)


def test_the_app_runs_at_once_and_again_after_a_restart(github, begin, start_ally):
    server, owner = begin()
    github.user("acme", "Organization")
    back = create(github, owner, owner="org", organisation="@acme", resolve_threads="resolve")

    assert owner.get(back).location == "/setup/install"
    assert owner.get(back).location == "/setup/install"
    assert "PRIVATE KEY" not in owner.get("/setup/install").html
    assert (github.app.owner.login, github.app.permissions["contents"]) == ("acme", "write")
    assert stat.S_IMODE((server.settings.data_dir / "credentials.json").stat().st_mode) == 0o600
    assert reviews_a_pull_request(github, server)
    assert Visitor(server.url).get("/setup").status == 403

    server.stop()
    assert reviews_a_pull_request(github, start_ally(**NO_APP))


def test_an_answer_needs_both_the_state_and_the_browser(github, begin):
    server, owner = begin()
    back = create(github, owner)
    send_to_github(github, owner)

    assert Visitor(server.url).get(back).status == 403
    assert owner.get(back + "x").status == 400
    assert owner.get(back.partition("&state")[0]).status == 400
    assert not github.requests
    assert owner.get(back).status == 303


def test_another_sites_form_is_refused(begin):
    _, owner = begin()
    form = {"name": "Mine", "news": "polling"}
    assert owner.post("/setup", form, {"Origin": "https://other.example"}).status == 403


def test_the_manifest_for_github_dot_com(github, begin):
    server, owner = begin()
    action, text = send_to_github(github, owner, github="cloud", public_url="ally.example.com/")
    manifest = json.loads(text)

    assert action.startswith("https://github.com/settings/apps/new?state=")
    assert manifest["hook_attributes"] == {
        "url": "https://ally.example.com/webhook",
        "active": True,
    }
    assert manifest["redirect_url"] == f"{server.url}/setup/created"
    assert manifest["default_permissions"] == github.app.permissions
    assert manifest["default_events"] == list(github.app.events)
    assert manifest["public"] is False


def test_localhost_is_offered_polling_and_refused_webhooks(begin):
    server, owner = begin()
    assert "checked" in owner.get("/setup").tags("input", value="polling")[0]

    sent = owner.post("/setup", {"name": "<b>Ally</b>", "public_url": server.url})
    refused = owner.get(sent.location)

    assert refused.status == 422
    assert "GitHub cannot reach this address" in refused.text
    assert refused.tags("input", name="name")[0]["value"] == "<b>Ally</b>"


def test_a_proxys_address_is_offered_for_webhooks(begin):
    _, owner = begin()
    answer = owner.get("/setup", {"Host": "ally.example.com", "X-Forwarded-Proto": "https"})
    assert "checked" in answer.tags("input", value="webhooks")[0]
    assert answer.tags("input", name="public_url")[0]["value"] == "https://ally.example.com"


def test_polling_needs_no_webhook(github, begin):
    _, owner = begin(ALLY_POLL_INTERVAL=0.2)
    owner.get(create(github, owner, news="polling"))
    assert (github.webhook_url, github.app.events) == (None, [])
    pr = github.create_repo().open_pull({"a.py": "print(missing)\n"}, body=BODY)
    assert until(lambda: pr.reviews, 20)


@pytest.mark.parametrize("ours", [None, "a-secret-from-the-environment"])
def test_github_is_given_the_secret_that_ally_checks(github, begin, ours):
    server, owner = begin(ALLY_WEBHOOK_SECRET=ours)
    github.app.webhook_secret = ours and "another"
    owner.get(create(github, owner))
    assert github.app.webhook_secret == server.runtime.credentials.webhook_secret
    assert ours in (None, github.app.webhook_secret)
    assert reviews_a_pull_request(github, server)


def test_a_secret_that_github_refuses_is_shown(github, begin):
    server, owner = begin()
    github.app.webhook_secret = None
    github.fail("PATCH", "/app/hook/config", 403)
    owner.get(create(github, owner))
    assert server.runtime.credentials.webhook_secret in owner.get("/setup/install").text


def test_a_failed_conversion_can_be_tried_again(github, begin, caplog):
    _, owner = begin()
    back = create(github, owner)
    code = re.search(r"code=(\w+)", back)[1]
    github.fail("POST", "/conversions$", 502)

    failed = owner.get(back)

    assert (failed.status, "Try again" in failed.text) == (502, True)
    assert code not in caplog.text
    assert owner.get(back).location == "/setup/install"


def test_credentials_that_cannot_be_stored_are_shown(github, begin, start_ally):
    server, owner = begin()
    (server.settings.data_dir / "credentials.new").mkdir()

    answer = owner.get(create(github, owner))

    assert (answer.status, "Copy these now" in answer.text) == (500, True)
    server.stop()
    assert reviews_a_pull_request(github, start_ally(**NO_APP | shown_variables(answer)))


def test_heroku_is_shown_config_vars_for_an_hour(github, begin, start_ally):
    server, owner = begin(DYNO="web.1")
    owner.get(create(github, owner))

    answer = owner.get("/setup/install")

    assert "heroku config:set ALLY_APP_ID=" in answer.text
    assert answer.headers["Cache-Control"] == "no-store"
    assert Visitor(server.url).get("/setup/install").location == "/"
    with mock.patch("app.web.setup.session.time") as clock:
        clock.time.return_value = time.time() + 3601
        assert owner.get("/setup/install").location == "/"
    server.stop()
    (server.settings.data_dir / "credentials.json").unlink()
    assert reviews_a_pull_request(github, start_ally(**NO_APP | shown_variables(answer)))


def test_a_shared_database_shows_what_workers_need(github, begin, database_env):
    _, owner = begin(**database_env)
    owner.get(create(github, owner))
    shown = "ALLY_PRIVATE_KEY=" in owner.get("/setup/install").text
    assert shown == bool(database_env.get("DATABASE_URL"))


def test_heroku_needs_a_database(ally):
    ally.env["DYNO"] = "web.1"
    result = ally.command("serve")
    assert (result.returncode, "DATABASE_URL must be set" in result.stderr) == (2, True)


def test_only_the_operator_is_told_the_model(github, begin, model):
    server, owner = begin(**model.env, ALLY_ADMIN_TOKEN=None)
    owner.get(create(github, owner))
    name = model.env["ALLY_MODEL"]

    theirs, anyones = owner.get("/setup/done").text, Visitor(server.url).get("/setup/done").text

    assert (name in theirs, name in anyones) == (True, False)
    assert "Make the checks required" in anyones
    assert ("installed nowhere" in anyones, "ALLY_DATA_DIR" in anyones) == (False, False)


def test_a_refused_key_stays_on_the_overview_until_the_model_answers(github, begin, model):
    _, owner = begin(**model.env)
    owner.get(create(github, owner))
    model.fail(401, times=1000, message="Wrong key: stub-model-key")

    shown = until(lambda: re.search("Wrong key.*", owner.get("/").text))
    assert "stub-model-key" not in shown[0]

    model.reset()
    until(lambda: "Wrong key" not in owner.get("/setup/done").text)
    until(lambda: "Model:" not in owner.get("/").text)
    assert sum(any(it.usage) for it in model.requests) == 1


def test_the_token_that_set_up_makes_outlasts_a_restart(github, begin, start_ally):
    server, owner = begin(ALLY_ADMIN_TOKEN=None)
    owner.get(create(github, owner))
    token = json.loads((server.settings.data_dir / "credentials.json").read_text())["admin_token"]
    server.stop()
    later = Visitor(start_ally(**NO_APP, ALLY_ADMIN_TOKEN=None).url)

    assert "credentials.json" in later.get("/queue").text
    assert later.post("/setup/again").status == 401
    assert later.post("/sign-in", {"token": token}).status == 303
    github.fail("GET", "/app/installations$", 401, times=100)
    assert "did not say whether it is installed" in later.post("/setup/again").text


def test_a_reload_on_the_way_back_from_github_still_signs_in(github, begin):
    server, owner = begin(ALLY_ADMIN_TOKEN=None)
    back, before = create(github, owner), dict(owner.cookies)
    owner.get(back)
    owner.cookies = before  # The browser never saw that answer.
    stranger = Visitor(server.url)
    stranger.get(back)

    assert owner.get(back).location == "/setup/install"
    assert (owner.get("/queue").status, stranger.get("/queue").status) == (200, 401)


def test_signing_out_ends_set_up_too(github, begin):
    _, owner = begin(ALLY_ADMIN_TOKEN=None)
    back = create(github, owner)
    assert owner.get(owner.get(back).location).status == 200
    copied = dict(owner.cookies)
    owner.post("/sign-out")
    owner.cookies = copied

    owner.get(back)
    assert (owner.get("/setup/install").location, owner.get("/").status) == ("/", 401)


def test_start_again_in_a_second_tab_leads_to_the_questions(github, begin):
    _, owner = begin(ALLY_ADMIN_TOKEN=None)
    owner.get(create(github, owner))
    assert owner.post("/setup/again").location == "/setup"
    assert (owner.post("/setup/again").location, owner.get("/").location) == ("/", "/setup")


def test_an_app_that_was_deleted_first_can_be_replaced(github, begin):
    _, owner = begin()
    owner.get(create(github, owner))
    github.fail("GET", "/app(/installations)?$", 404, times=10**6, message="Integration not found")

    until(lambda: "Start again with another App" in owner.get("/").text)
    assert owner.post("/setup/again").location == "/setup"


def test_start_again_keeps_an_app_that_is_in_use(github, begin, start_ally, spawn_ally):
    server, owner = begin()
    owner.get(create(github, owner))
    spawn_ally("worker", **NO_APP)
    assert "Other processes still use the App" in owner.post("/setup/again").text
    server.stop()
    named = Visitor(start_ally().url).sign_in()
    assert "ALLY_APP_ID and ALLY_PRIVATE_KEY name it" in named.post("/setup/again").text
    assert (server.settings.data_dir / "credentials.json").exists()


def test_the_overview_asks_github_again_only_after_an_installation(github, begin):
    server, owner = begin()
    owner.get(create(github, owner))
    for _ in range(3):
        until(lambda: "installed nowhere" in owner.get("/").text)
    assert [it.path for it in github.requests].count("/app/hook/config") == 1

    github.create_repo()
    Visitor(server.url).get("/setup/done")  # At the public address, the owner has no cookie.
    assert "installed nowhere" not in owner.get("/").text
