"""`ally review` tells the model what the change is meant to do."""


def test_the_title_the_description_and_the_commit_messages_are_read(local, ally, model):
    local.commit({"a.py": "x = 1\n"}, "Already on main")
    local.branch("work")
    local.commit({"a.py": "x = 2\n"}, "Double x")
    local.write({"a.py": "x = 4\n"})

    result = ally("--title", "Scale x", "--description", "It was too small.", **model.env)

    assert result.status == 0
    prompt = model.requests[0].prompt
    assert "Scale x\n\nIt was too small." in prompt
    assert f"\n{local.head[:7]} Double x\n</data-" in prompt
    assert "Already on main" not in prompt
