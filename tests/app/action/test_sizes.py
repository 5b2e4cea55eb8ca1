"""The fake refuses a comment, and the runner a summary, that is past GitHub's limit."""

GLOBS = [f"{number}{'界' * 100}" for number in range(700)]


def test_the_longest_replies_fit_in_a_comment_and_in_the_jobs_summary(action, repo):
    settings = "review:\n  ignore:\n" + "".join(f"    - {glob}\n" for glob in GLOBS)
    repo.commit("main", {".github/ally.yml": settings})
    pr = repo.open_pull({"notes.md": "Notes.\n"}, draft=True)
    for _ in range(6):
        pr.comment("/ally config")

    summary = action(ALLY_SIGNING_SECRET="", code=2).summary
    assert len(summary.encode()) > 1_000_000
    assert "Waiting: this is a draft" in summary

    action()
    assert [len(it.body) > 60_000 for it in pr.comments if GLOBS[0] in it.body] == [True] * 6
