FILE = ".github/ally.yml"


def test_a_mistake_blocks_and_one_outside_the_change_is_warned_of(local, ally):
    local.commit({FILE: "review:\n  block_on: never\n  ignore: ['*.yml']\n"})
    local.write({FILE: "review:\n  efort: fast\n"})

    worktree, staged = ally.json(), ally.json("--staged")

    assert (worktree.status, worktree.places) == (1, [f"{FILE}:2"])
    assert (staged.status, staged.places) == (0, [])
    assert f"working tree are invalid: {FILE}:2" in staged.err
    assert "effort" in ally().out
