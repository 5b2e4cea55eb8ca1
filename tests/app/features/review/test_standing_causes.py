"""A blocker stays open while the change that causes it does, and ignored folders stay unseen."""

from tests.support.thread import conclusion

CALLER = "import config\n\nwait(config.SECONDS)\n"


def test_taking_back_a_findings_file_does_not_take_back_its_cause(reviewer, model, open_pull):
    base = {"app/main.py": CALLER, "config.py": "SECONDS = 1\n"}
    model.finds("wait(", "critical", mark=":", cause="SECONDS = None")
    files = {"app/main.py": CALLER + "# A note.\n", "config.py": "SECONDS = None\n"}
    pr = open_pull(files, base_files=base)
    reviewer.settle()
    assert conclusion(pr) == "failure"

    model.reset()
    pr.push({"app/main.py": CALLER})
    reviewer.settle()
    assert conclusion(pr) == "failure"

    model.rules("fixed", "SECONDS = 2")
    pr.push({"config.py": "SECONDS = 2\n"})
    reviewer.settle()
    assert conclusion(pr) == "success"


def test_a_question_sees_no_ignored_folder(reviewer, model, open_pull):
    files = {"prod.secrets/a.py": "hidden = 2\n", "new.secrets/a.py": "shown = 1\n"}
    settings = "review: {ignore: ['*.secrets']}\n"
    pr = open_pull(files, base_files={"prod.secrets/a.py": "hidden = 1\n"}, settings=settings)
    reviewer.settle()
    model.answers("It sets a name.", "shown")
    pr.comment("@ally what does this change do?")
    reviewer.settle()
    assert "shown = 1" in model.asked("answer")[0].prompt
    assert not any("prod.secrets" in request.prompt for request in model.requests)
