import pytest

from tests.support.server import until
from tests.support.sweep import said, sweep
from tests.support.thread import conclusion, reports


@pytest.fixture
def start_polling(github, start_ally):
    def start(**variables):
        server = start_ally(ALLY_POLL="true", ALLY_WEBHOOK_SECRET=None, **variables)
        github.webhook_url = None
        server.settle()
        return server

    return start


def test_comments_since_the_installation_are_heard_once(github, start_polling, open_pull, tmp_path):
    pr = open_pull()
    old, offline = pr.comment("/ally pause"), pr.comment("/ally help")
    old.created_at -= 3600
    on_an_issue = pr.repo.open_issue().comment("/ally help")
    ally = start_polling()
    assert (old.reactions, offline.reactions, on_an_issue.reactions) == ([], ["eyes"], [])
    assert len(reports(pr)) == 1

    pr.comment("/ally config")
    assert sweep(ally) == {"heard": 1}
    assert sweep(ally) == {}
    comments = len(pr.comments)
    assert len(pr.comments_by(github.app.bot)) == 2
    ally.stop()
    start_polling(ALLY_DATA_DIR=tmp_path / "lost")
    assert (len(pr.comments), len(reports(pr))) == (comments, 1)


def test_thread_replies_and_merge_groups_are_heard(start_polling, model, open_pull):
    model.finds("broken")
    pr = open_pull({"bad.py": "broken = 1\n"})
    ally = start_polling(**model.env)
    assert conclusion(pr) == "failure"
    rewritten = pr.comment("Looks risky.")
    rewritten.edit("/ally override It is fine.", by="other-app[bot]")
    rewritten.updated_at += 2
    assert sweep(ally) == {"heard": 1}
    assert (conclusion(pr), len(said(pr, "was edited"))) == ("failure", 1)
    pr.reply(pr.review_comments[0], "/ally dismiss It is meant.")
    assert sweep(ally) == {"heard": 1}
    assert conclusion(pr) == "success"
    group = pr.enqueue()
    assert sweep(ally) == {"groups": 1}
    assert conclusion(group) == "success"
    assert sweep(ally) == {}


def test_serve_poll_needs_no_address(github, spawn_ally, open_pull):
    spawn_ally("serve", "--poll", ALLY_WEBHOOK_SECRET=None, ALLY_POLL_INTERVAL=0.3)
    github.webhook_url = None
    pr = open_pull()
    until(lambda: reports(pr))
    pr.comment("/ally pause")
    until(lambda: said(pr, "/ally resume"))
