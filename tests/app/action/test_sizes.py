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
    replies = [it.body for it in pr.comments if GLOBS[0] in it.body]
    assert len(replies) == 6
    assert all(len(it) > 60_000 and "so its end is left out" in it for it in replies)


def test_a_run_fails_once_the_commit_has_no_room_for_another_status(action, repo):
    pr = repo.open_pull({"notes.md": "Notes.\n"}, draft=True)
    action()
    repo.statuses[pr.head, "Ally review"] *= 1000
    assert "maximum number of statuses" in action(code=2).summary
