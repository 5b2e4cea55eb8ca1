"""The live test's own code, run against the fake GitHub and the scripted model."""

import json

import pytest

from tests.live.run import main
from tests.live.scenarios import RULE
from tests.live.server import Failed, LocalAlly
from tests.live.target import find_target
from tests.support.sweep import writes

ALL = ["open", "block", "reply", "fix", "dismiss", "fork", "description", "sweep"]
NOBODY = "/nobody-listens"


@pytest.fixture
def repo(github):
    github.webhook_url = f"{github.url}{NOBODY}"
    repo = github.create_repo("org/ally-scratch")
    repo.grant("outsider", "read")
    return repo


@pytest.fixture
def env(github, repo, model, tmp_path):
    return {
        **github.env,
        **model.env,
        "ALLY_DATA_DIR": str(tmp_path),
        "ALLY_LIVE_REPOSITORY": repo.full_name,
        "ALLY_LIVE_TOKEN": github.user_token("maintainer", "write"),
        "ALLY_LIVE_FORK_TOKEN": github.user_token("outsider", "write"),
    }


@pytest.fixture
def live(github, env, capsys):
    """Gives the exit status and the lines printed, which must hold no secret."""

    def live(*arguments, **changes):
        code = main(["--pause=0.1", "--timeout=60", *arguments], env | changes)
        output = "".join(capsys.readouterr())
        secrets = [it for name, it in env.items() if name.endswith(("KEY", "SECRET", "TOKEN"))]
        for secret in (*secrets, *github.tokens):
            assert max(secret.splitlines(), key=len) not in output
        return code, output.splitlines()

    return live


def assert_cleaned_up(github, repo):
    assert repo.pulls
    assert repo.open_pulls == []
    assert {branch for it in github.repos.values() for branch in it.branches} == {"main"}


def assert_untouched(github):
    assert [it for it in writes(github) if it.path != NOBODY] == []


def test_every_scenario_passes(live, github, repo):
    head = repo.head
    code, lines = live()

    assert lines[1:] == [f"ok      {name}" for name in ALL], "\n".join(lines)
    assert (code, repo.head) == (0, head)
    assert "relayed" in lines[0]
    assert_cleaned_up(github, repo)


def test_with_no_webhook_no_forks_and_a_model_that_objects(live, github, repo, model, tmp_path):
    github.webhook_url = None
    app = {"app_id": str(github.app.id), "private_key": github.app.private_key, "poll": True}
    (tmp_path / "credentials.json").write_text(json.dumps(app))
    github.fail("POST", "/forks", 403, message="Forking is disabled")
    model.finds("def double")
    model.finds("nubmer", "critical", "Undefined name `nubmer`.")
    code, lines = live("--only", "fork", "dismiss", ALLY_APP_ID="", ALLY_PRIVATE_KEY="")

    assert (code, lines[2:]) == (0, ["ok      dismiss"]), "\n".join(lines)
    assert "polled" in lines[0]
    assert lines[1].startswith("skipped fork: GitHub made no fork")
    assert "Forking is disabled" in lines[1]
    (pull,) = repo.pulls.values()
    assert any("not planted" in it.body for it in pull.comments)
    assert not any(RULE in it.body for it in pull.reviews)
    assert not list(tmp_path.glob("*.db"))


def test_it_fails_and_cleans_up_when_the_defect_does_not_block(live, github, repo):
    repo.commit("main", {".github/ally.yml": "review:\n  mode: advisory\n"})
    code, lines = live("--only", "fork", "block", ALLY_LIVE_FORK_TOKEN="")

    assert code == 1
    assert lines[1].startswith("skipped fork: set ALLY_LIVE_FORK_TOKEN")
    assert lines[2].startswith("FAILED  block: Ally review should end in failure, not ")
    assert_cleaned_up(github, repo)


def test_it_fails_when_another_server_answers_the_webhook(github, repo, env):
    ally = LocalAlly(find_target(env), process=None)
    with github.webhooks.dropped():
        repo.open_pull()
    for delivery in github.webhooks.deliveries:
        delivery.status = 202

    with pytest.raises(Failed, match="Another server"):
        ally.catch_up()


def test_it_names_each_missing_or_wrong_setting(live, github, model):
    reader, writer = github.user_token("outsider"), github.user_token("author")
    model.fail(401, message=f"Incorrect key: {model.env['OPENAI_API_KEY']}")
    for changes, words in [
        ({"ALLY_LIVE_REPOSITORY": ""}, "Set ALLY_LIVE_REPOSITORY"),
        ({"ALLY_LIVE_REPOSITORY": "scratch/widgets"}, '"scratch" in NAME'),
        ({"ALLY_LIVE_TOKEN": ""}, "Set ALLY_LIVE_TOKEN"),
        ({"ALLY_LIVE_TOKEN": "expired"}, "ALLY_LIVE_TOKEN cannot read"),
        ({"ALLY_LIVE_FORK_TOKEN": "expired"}, "ALLY_LIVE_FORK_TOKEN cannot read"),
        ({"ALLY_LIVE_TOKEN": f"{writer}\n{reader}"}, "must be one token"),
        ({"ALLY_LIVE_TOKEN": reader}, "must have write access"),
        ({"ALLY_LIVE_FORK_TOKEN": writer}, "must lack write access"),
        ({}, "Incorrect key"),
        ({"ALLY_MODEL": "nonesuch:model"}, "nonesuch"),
        ({"ALLY_MODEL": ""}, "Set ALLY_MODEL"),
        ({"ALLY_MODEL": "none"}, "must name a model"),
        ({"ALLY_APP_ID": "", "ALLY_PRIVATE_KEY": ""}, "Set ALLY_APP_ID and ALLY_PRIVATE_KEY"),
        ({"ALLY_APP_ID": "1"}, "did not accept the App's ID and key"),
    ]:
        code, (line,) = live(**changes)
        assert code == 2
        assert words in line
    assert_untouched(github)


@pytest.mark.parametrize(
    ("arrange", "words"),
    [
        (lambda repo: repo.open_pull(), "open pull requests that are not this test's"),
        (lambda repo: repo.github.create_repo("org/widgets"), "installed on more than"),
        (lambda repo: repo.github.create_repo("other/widgets"), "installed on more than"),
        (lambda repo: repo.rename("widgets"), '"scratch" in NAME'),
        (lambda repo: repo.delete_branch("main"), "needs a first commit"),
        (lambda repo: repo.uninstall(), "must be installed on"),
    ],
)
def test_it_refuses_where_it_could_touch_real_work(live, github, repo, arrange, words):
    arrange(repo)
    code, (line,) = live()

    assert code == 2
    assert words in line
    assert_untouched(github)
