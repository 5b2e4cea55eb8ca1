"""Findings are judged together, and one finding can have several places."""

from reviewers.markdown import inline_comments
from reviewers.types.settings import ReviewRules
from tests.support.history import dispositions, states


def module(name, step="send(text)"):
    return f"def {name}(text, send):\n    text = text.strip()\n    return {step}  # {name}\n"


BASE = {"notes.py": "NOTE = 1\n"}
BOTH = {"mail.py": module("mail"), "post.py": module("post")}


def places(finding):
    return [(place.path, place.line) for place in finding.places]


async def grouped(modelled, model):
    model.finds("# mail", message="Mail is unescaped.")
    model.finds("# post", message="Post is unescaped.")
    model.judges("Post is", same_as="Mail is")
    [found] = (await modelled.open(BASE).push(BOTH)).findings
    assert places(found) == [("mail.py", 3), ("post.py", 3)]
    model.reset()
    return found


async def test_one_call_refutes_groups_rewords_grades_and_orders(modelled, model):
    for number in range(12):
        model.finds(f"v{number} = ", "important" if number else "suggestion", f"Claim {number}.")
    model.judges(severity="suggestion", why_blocking="Not shown.")
    model.refutes("Claim 1.")
    model.judges("Claim 0.", severity="critical", why_blocking="Orders are lost.", message="Exact.")
    model.judges("Claim 2.", same_as="Claim 0.")
    model.judges("Claim 3.", same_as="Claim 2.", not_at=["f3.py:1"])
    model.judges("Claim 4.", same_as="Claim 1.")
    model.orders("Claim 9.", "Claim 5.", "Claim 0.")
    report = await modelled.open(BASE).push({f"f{n}.py": f"v{n} = 1\n" for n in range(12)})

    [asked] = model.asked("verify")
    assert "Judge these findings together" in asked.prompt
    first, *rest = report.findings
    assert (first.message, first.why_blocking, first.blocking) == (
        "Exact.",
        "Orders are lost.",
        True,
    )
    assert places(first) == [("f0.py", 1), ("f2.py", 1)]
    assert [it.path for it in rest] == [f"f{n}.py" for n in (9, 5, 10, 11, 4, 6, 7, 8)]
    assert not any(it.why_blocking or it.blocking for it in rest)
    assert modelled.ledger.find("suggestion 1")[0].finding == rest[0]
    assert modelled.ledger.find("f2.py:1")[0].finding == first


async def test_claims_that_do_not_fit_are_grouped_across_the_parts(modelled, model):
    for name in "abcd":
        model.finds(f"{name} = 1", message=f"Claim {name}.")
    model.fail(
        400,
        message="This model's maximum context length was exceeded.",
        kind="verify",
        when=lambda asked: len(asked.claims) > 2 and bool(asked.rows),
    )
    model.judges("Claim d.", same_as="Claim a.")
    model.orders("Claim c.")
    report = await modelled.open(BASE).push({f"{name}.py": f"{name} = 1\n" for name in "abcd"})
    assert [[path for path, _ in places(it)] for it in report.findings] == [
        ["c.py"],
        ["a.py", "d.py"],
        ["b.py"],
    ]


async def test_the_judge_is_given_the_code_and_other_places_are_checked(modelled, model):
    long = "def long(a):\n" + "".join(f"    a += {n}\n" for n in range(60)) + "    return {}\n"
    base = {"long.py": long.format("a"), "old.py": module("old"), "proof.py": "PROOF = 1\n"}
    also_at = [
        {"path": "old.py", "line": 1, "quote": "send(text)  # old"},
        {"path": "old.py", "line": 2, "quote": "never written"},
        {"path": "invented.py", "line": 1, "quote": "send(text)"},
    ]
    model.finds("return -a", also_at=also_at, relies_on=[{"path": "proof.py", "line": 1}])
    report = await modelled.open(base).push({"long.py": long.format("-a"), "rest.py": "REST = 1\n"})
    assert places(report.findings[0]) == [("long.py", 62), ("old.py", 3)]
    shown = {row.text for row in model.asked("verify")[0].rows}
    assert shown >= {"def long(a):", "PROOF = 1", "REST = 1", "def old(text, send):"}


async def test_a_finding_is_fixed_only_when_every_place_is(modelled, model):
    found = await grouped(modelled, model)
    model.rules("fixed", "escape())  # mail", about="mail.py")
    mended = {name: module(name[:4], "send(text.escape())") for name in BOTH}
    report = await modelled.push(
        {"mail.py": mended["mail.py"], "post.py": None, "web/post.py": "\n\n" + module("post")}
    )
    assert report.verdict == "blocked"
    assert places(report.dispositions[0].finding)[1:] == [("web/post.py", 5)]
    assert "at web/post.py:5: Mail is unescaped." in model.asked("rule")[0].prompt

    model.rules("fixed", "escape())  # post", about="post.py")
    report = await modelled.push({"web/post.py": mended["post.py"]})
    assert (report.verdict, states(report)) == ("clear", ["fixed"])

    model.reset()
    assert (await modelled.push({"notes.py": "NOTE = 2\n"})).verdict == "clear"
    report = await modelled.push({"web/post.py": module("post")})
    assert (report.verdict, report.reopened) == ("blocked", (found.id,))
    assert report.findings[0].path == "web/post.py"


async def test_deleting_the_first_place_closes_nothing(modelled, model):
    await grouped(modelled, model)
    report = await modelled.push({"mail.py": None})
    assert dispositions(report) == [("still-present", "post.py", 3)]
    assert (report.verdict, report.dispositions[0].finding.also_at) == ("blocked", ())
    report = await modelled.push({"post.py": None, "notes.py": "NOTE = 2\n"})
    assert (report.verdict, states(report)) == ("clear", ["no-longer-applicable"])


async def test_a_finding_blocks_if_any_of_its_places_does(modelled, model):
    rules = ReviewRules(paths=[{"match": ["mail.py"], "block_on": "never"}])
    model.finds("# mail", also_at=[{"path": "post.py", "line": 3, "quote": "send(text)"}])
    assert (await modelled.open(BASE).push(BOTH, rules=rules)).verdict == "blocked"
    model.reset()
    assert (await modelled.push({"notes.py": "NOTE = 2\n"}, rules=rules)).verdict == "blocked"
    assert (await modelled.push({"post.py": None}, rules=rules)).verdict == "clear"


async def test_a_repeat_joins_an_open_finding_and_reopens_a_fixed_one(modelled, model):
    found = await grouped(modelled, model)
    model.finds("# chat", message="Markup gets through.")
    model.judges(same_as="Mail is")
    report = await modelled.push({"chat.py": module("chat")})
    assert report.findings == ()
    assert places(report.dispositions[0].finding)[2:] == [("chat.py", 3)]

    model.reset()
    model.rules("fixed", "escape")
    mended = {
        f"{name}.py": module(name, "send(text.escape())") for name in ("mail", "post", "chat")
    }
    assert (await modelled.push(mended)).verdict == "clear"

    model.finds("send(str(text))", message="Nothing escapes it.")
    model.judges(same_as="Mail is")
    report = await modelled.push({"post.py": module("post", "send(str(text))")})
    assert (report.verdict, report.reopened) == ("blocked", (found.id,))
    assert places(report.findings[0]) == [("post.py", 3)]
    assert inline_comments(report, suggestions=True) == []


async def test_only_the_judge_ties_a_reworded_finding_to_a_dismissed_one(modelled, model):
    modelled.settle(await grouped(modelled, model))
    model.finds("# mail", "critical", "Markup gets through.")
    model.judges("Markup", same_as="Mail is")
    assert (await modelled.review(full=True)).verdict == "clear"
    assert "(important, dismissed: It is intended.)" in model.asked("verify")[-1].prompt

    model.reset()
    model.finds("# mail", message="Mail is unescaped twice.")
    assert (await modelled.review(full=True)).verdict == "blocked"


async def test_a_blocker_is_not_hidden_by_an_analyzers_finding_that_closes(modelled, model):
    await modelled.open(BASE).push({"mail.py": module("mail", "send(txet)")})
    model.finds("send(None)")
    model.judges(same_as="p1")
    report = await modelled.push({"mail.py": module("mail", "send(None)")})
    assert (report.verdict, states(report)) == ("blocked", ["fixed"])
