"""A file that an analyzer cannot check hides nothing else, and the report names it."""

from tests.support.credentials import github_token

ENDLESS = "*};" * 30_000
UNUSED_IMPORT = 'package a\n\nimport "os"\n'


def rules(result):
    return [(found["path"], found["rule"]) for found in result.json["findings"]]


def test_a_file_past_the_limit_does_not_hide_a_defect_in_another(local, ally):
    local.commit({"a.txt": "a\n"})
    local.write({"a.go": ENDLESS, "b.go": UNUSED_IMPORT})

    result = ally.json(ALLY_CAP_REVIEW_CPU_SECONDS="1.2")

    assert rules(result) == [("b.go", "go/unused-import")]
    assert [it["detail"] for it in result.json["problems"]] == ["a.go takes over 0.2 seconds"]


def test_secrets_are_found_although_other_files_use_up_the_budget(local, ally):
    local.commit({"a.txt": "a\n"})
    local.branch("topic")
    local.commit({"removed.env": f"A={github_token(1)}\n"})
    slow = {f"slow{number}.ts": "};a<-" * 40 for number in range(300)}
    local.commit(slow | {"removed.env": None, "z.env": f"A={github_token(2)}\n"})

    result = ally.json(ALLY_CAP_REVIEW_CPU_SECONDS="0.6")

    assert any("over 0.6 seconds" in it["detail"] for it in result.json["problems"])
    assert {("removed.env", "secrets/github"), ("z.env", "secrets/github")} <= set(rules(result))


def test_a_syntax_error_is_new_in_a_file_that_parsed(local, ally):
    local.commit({"old.py": 'print "a"\n', "app.py": "x = 1\n"})
    local.write({"old.py": "y = 2\n", "app.py": 'x = 1\nprint "a"\n'})

    assert rules(ally.json()) == [("app.py", "ruff/syntax")]


def test_a_file_that_never_parsed_passes_and_is_named(local, ally):
    local.commit({"old.py": 'print "a"\n'})
    local.write({"old.py": 'print "a"\nprint(missing)\n'})

    result = ally()

    assert result.status == 0
    assert "ruff could check old.py only in part" in result.out
