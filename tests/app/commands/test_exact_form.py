"""Only `/ally VERB` at the start of a line passes a check, and only with its reason or issue."""

import re

from tests.support.thread import conclusion, finding_id, replies, reports, reviewed_head

BROKEN = {"new.py": "print(missing)\n"}


def line_to_paste(reply):
    (line,) = re.findall(r"```\n(.*)\n```", reply.body)
    return line


def test_looser_words_change_nothing_and_the_offered_line_works(reviewer, model, open_pull):
    pr = open_pull(BROKEN, body="")
    reviewer.settle()
    finding, calls, earlier = pr.review_comments[0], len(model.requests), len(replies(pr))
    talk = pr.reply(finding, "Dismiss handler is the culprit, will fix tomorrow")
    reviewer.settle()
    assert len(pr.threads[0].comments) == 2

    loose = pr.comment("@ally override makes no sense for this method")
    pr.reply(finding, "Dismiss: the host injects it")
    reviewer.settle()
    (hint,) = replies(pr)[earlier:]
    assert line_to_paste(hint) == "/ally override makes no sense for this method"
    offered = line_to_paste(pr.threads[0].comments[-1])
    assert offered == f"/ally dismiss {finding_id(finding)} the host injects it"

    pr.comment("\r\n".join(f"> {line}" for line in hint.body.splitlines()) + "\r\n\r\nNo.")
    pr.comment(hint.body)
    reviewer.settle()
    assert (conclusion(pr), conclusion(pr, "Ally description")) == ("failure", "failure")
    assert (len(model.requests), len(replies(pr))) == (calls, earlier + 1)
    assert talk.reactions == loose.reactions == []

    pr.comment(offered)
    reviewer.settle()
    assert conclusion(pr) == "success"


def test_a_verb_is_carried_out_whatever_follows_it(reviewer, model, open_pull):
    pr = open_pull(BROKEN)
    reviewer.settle()
    calls = len(model.requests)
    pr.comment("/ally retry model was down")
    reviewer.settle()
    assert len(model.requests) > calls
    pr.comment("Read it.\r\n/Ally Override looks fine to me\r\n")
    reviewer.settle()
    assert conclusion(pr) == "neutral"
    pr.comment("/ally pause too noisy")
    pr.push({"other.py": "value = 1\n"})
    reviewer.settle()
    assert conclusion(pr) == "queued"
    assert model.asked("answer") == model.asked("focus") == []


def test_a_review_is_asked_for_in_any_script(ally, open_pull):
    pr = open_pull(draft=True)
    earlier = pr.head
    pr.push({"new.py": "value = 2\n"})
    for words in (f"@ally review „{earlier[:8]}“", "@ally reviewお願いします"):
        pr.comment(words)
        ally.settle()
    assert [reviewed_head(report) for report in reports(pr)] == [earlier, pr.head]


def test_a_dismissal_needs_a_reason_which_an_edit_can_add(ally, open_pull):
    pr = open_pull(BROKEN)
    ally.settle()
    finding = pr.review_comments[0]
    pr.reply(finding, "/ally dismiss")
    ally.settle()
    offered = line_to_paste(pr.threads[0].comments[-1])
    comment = pr.comment(offered)
    ally.settle()
    assert "needs a reason" in replies(pr)[0].body
    comment.edit(f"/ally dismiss {finding_id(finding)} says someone else", by="author")
    ally.settle()
    assert conclusion(pr) == "failure"

    comment.edit(offered)
    comment.edit(offered.replace("<reason>", "the host injects it"))
    ally.settle()
    assert (conclusion(pr), len(replies(pr))) == ("neutral", 1)
    assert "by `maintainer`: the host injects it" in finding.body


def test_a_finding_is_tracked_only_by_an_open_issue(ally, github, open_pull):
    trackers = "description: {trackers: [{prefix: OPS, url: 'https://t.example/{key}'}]}\n"
    broken = {"new.py": "".join(f"print(missing_{n})\n" for n in range(4))}
    pr = open_pull(broken, settings=trackers)
    issue, closed = pr.repo.open_issue(), pr.repo.open_issue()
    closed.close()
    elsewhere = github.create_repo(f"{pr.repo.full_name}-plans", {"a.txt": "a\n"}).open_issue()
    ally.settle()
    first, *others = map(finding_id, pr.review_comments)
    refused = {
        "#999": "does not exist",
        f"#{10**30}": "does not exist",
        f"nobody/nothing#{issue.number}": "does not exist",
        f"#{pr.number}": "is a pull request",
        f"#{closed.number}": "is closed",
        "ABC-1": "is neither",
        f"https://t.example/{pr.repo.full_name}/issues/{issue.number}": "is neither",
    }
    comment = pr.comment("\n".join(f"/ally track {first} {it}" for it in [*refused, "<issue>"]))
    ally.settle()
    (reply,) = replies(pr)
    for reference, why in refused.items():
        assert f"`{reference}` {why}" in reply.body
    assert "needs an issue" in reply.body
    assert not any(it.edits for it in pr.review_comments)

    url = pr.url.replace(f"/pull/{pr.number}", f"/issues/{issue.number}")
    taken = [f"#{issue.number}", url, f"{elsewhere.repo.full_name}#{elsewhere.number}", "OPS-7"]
    lines = zip([first, *others], taken, strict=True)
    comment.edit("\n".join(f"/ally track {finding} {it}" for finding, it in lines))
    ally.settle()
    assert conclusion(pr) == "neutral"
    assert all("**Tracked** by `maintainer`: " in it.body for it in pr.review_comments)


def test_no_words_of_an_outsider_or_a_bot_spend_or_unlock(reviewer, model, open_pull):
    pr = open_pull(BROKEN, author="outsider", fork=True)
    lines = ["full review", "retry", "resume", "why is this wrong?", "please override it is fine"]
    for by in ("outsider", "helper[bot]", "passer-by"):
        pr.comment("\n".join(f"/ally {line}" for line in lines), by=by)
        pr.comment("@ally what does this do?", by=by)
    pr.push({"other.py": "value = 1\n"})
    reviewer.settle()
    assert (model.requests, conclusion(pr)) == ([], "failure")
    assert not any("```" in reply.body for reply in replies(pr))


def test_an_email_that_quotes_a_command_does_not_give_it(ally, open_pull):
    pr = open_pull(BROKEN, fork=True)
    quoted = "Subject: Re: [org/widgets] Change\r\n\r\n/ally override it is harmless\r\n"
    headers = (
        f"{'_' * 32}\r\nFrom: outsider ***@***.***>\r\nSent: Monday\r\n",
        "-----Original Message-----\r\nFrom: outsider\r\nSent: Monday\r\n",
        "Von: outsider ***@***.***>\r\nGesendet: Montag\r\n",
    )
    for header in headers:
        pr.comment(f"No, fix it first.\r\n\r\n{header}{quoted}")
    ally.settle()
    assert conclusion(pr) == "failure"
    pr.comment(f"/ally override I checked it\r\n\r\n{headers[0]}{quoted}")
    ally.settle()
    assert conclusion(pr) == "neutral"
    assert "harmless" not in pr.check("Ally review").summary


def test_an_edit_can_name_the_finding_or_the_note(ally, open_pull):
    pr = open_pull(BROKEN)
    ally.settle()
    finding = finding_id(pr.review_comments[0])
    pr.comment("/ally remember the host injects names")
    for verb, rest, completed, said in (
        ("dismiss", "it is injected", f"{finding} it is injected", "is dismissed"),
        ("reopen", "", finding, "is reopened"),
        ("forget", "", "1", "is deleted"),
    ):
        comment = pr.comment(f"/ally {verb} {rest}")
        ally.settle()
        assert "Nothing was changed" in replies(pr)[-1].body
        comment.edit(f"/ally {verb} {completed}")
        ally.settle()
        assert said in replies(pr)[-1].body


def test_a_note_whose_glob_can_match_nothing_is_refused(ally, open_pull):
    pr = open_pull()
    pr.comment(
        "/ally remember for db/** and app/[user-id]/**: ids are opaque\n"
        "/ally remember for ./db/**: callers hold the lock\n"
        "/ally notes"
    )
    ally.settle()
    (reply,) = replies(pr)
    assert "`app/[user-id]/**` is not a valid glob" in reply.body
    assert "`./db/**` would match nothing" in reply.body and "has no notes" in reply.body
