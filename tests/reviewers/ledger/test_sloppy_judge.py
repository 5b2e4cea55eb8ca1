"""No slip of the judge's, and no edit to one of a finding's places, passes a head."""

import pytest

from reviewers.types.request import PullContext
from tests.reviewers.ledger.test_judging import BASE, BOTH, grouped, module, places
from tests.support.history import states
from tests.support.model_wires import Said

EDITED = module("mail", "send(str(text))")


@pytest.mark.parametrize("second", [{"verdict": "refuted"}, {"severity": "suggestion"}])
async def test_verdicts_that_contradict_each_other_are_no_verdict(modelled, model, second):
    model.finds("# mail")
    first = {"id": "c1", "verdict": "upheld", "severity": "critical"}
    model.raw({"verdicts": [first, first | second]}, kind="verify")
    report = await modelled.open(BASE).push(BOTH)
    assert (report.verdict, report.unread) == ("incomplete", ("mail.py",))


@pytest.mark.parametrize(
    ("proposed", "verdict"), [("suggestion", "blocked"), ("critical", "clear")]
)
async def test_an_ungraded_claim_is_lowered_only_along_with_its_like(
    modelled, model, proposed, verdict
):
    model.finds("# mail", proposed, "Mail is unescaped.")
    model.finds("# post", "critical", "Post is unescaped.")
    model.judges("Mail is", severity="suggestion")
    model.judges("Post is", same_as="Mail is")
    assert (await modelled.open(BASE).push(BOTH)).verdict == verdict


async def test_a_reason_to_block_stands_in_for_a_missing_severity(modelled, model):
    model.finds("# mail", "suggestion")
    model.judges(severity="blocking", why_blocking="Every mail is lost.")
    assert (await modelled.open(BASE).push(BOTH)).verdict == "blocked"


async def test_a_suggestion_in_a_blockers_words_does_not_replace_it(modelled, model):
    model.finds("# mail", "critical", "Markup gets through.")
    model.finds("# mail", "suggestion", "Spaces are lost.")
    model.judges(message="The text is mangled.")
    assert (await modelled.open(BASE).push(BOTH)).verdict == "blocked"


async def dismissed(modelled, model):
    model.finds("# mail", message="Mail is unescaped.")
    modelled.settle((await modelled.open(BASE).push({"mail.py": module("mail")})).findings[0])


@pytest.mark.parametrize("how", ["again", "full"])
async def test_reading_again_does_not_stretch_a_dismissal_over_new_code(modelled, model, how):
    await dismissed(modelled, model)
    model.reset()
    model.finds("# post", message="Post is unescaped.")
    model.judges(same_as="Mail is")
    assert (await modelled.push(BOTH, **{how: True})).verdict == "blocked"


async def test_a_dismissed_findings_words_do_not_hide_a_new_place(modelled, model):
    await dismissed(modelled, model)
    model.finds("# post", message="Post is unescaped.")
    model.judges("Post is", same_as="c1")
    report = await modelled.push(BOTH, again=True)
    assert report.verdict == "blocked"


async def test_a_ruling_on_one_place_does_not_move_another(modelled, model):
    await grouped(modelled, model)
    model.rules("still-present", "# post", about="post.py")
    await modelled.push({"mail.py": EDITED})
    model.reset()
    report = await modelled.push({"post.py": None})
    assert report.verdict == "blocked"
    assert places(report.dispositions[0].finding) == [("mail.py", 3)]


async def test_a_repeat_elsewhere_does_not_move_an_edited_place(modelled, model):
    model.finds("# mail", message="Mail is unescaped.")
    await modelled.open(BASE).push({"mail.py": module("mail")})
    model.reset()
    model.finds("# post", message="Post is unescaped.")
    model.judges(same_as="Mail is")
    await modelled.push(BOTH | {"mail.py": EDITED})
    model.reset()
    assert (await modelled.push({"post.py": None})).verdict == "blocked"


async def test_a_finding_that_reopens_keeps_each_place_that_is_back(modelled, model):
    await grouped(modelled, model)
    model.rules("fixed", "escape")
    report = await modelled.push({it: module(it[:4], "send(text.escape())") for it in BOTH})
    assert states(report) == ["fixed"]
    model.reset()
    model.finds("# post", message="Nothing escapes it.")
    model.judges(same_as="Mail is")
    await modelled.push(BOTH)
    model.reset()
    assert (await modelled.push({"post.py": None})).verdict == "blocked"


async def test_an_unjudged_claim_in_a_file_that_was_read_has_it_read_again(modelled, model):
    await modelled.open(BASE).push({"mail.py": module("mail")})
    claim = {"path": "mail.py", "line": 3, "quote": "send(text)", "message": "Unescaped."}
    model.raw({"answers": [], "findings": [claim | {"severity": "critical"}]}, kind="focus")
    model.replies(Said("No.", refused=True), kind="verify")
    report = await modelled.push(BOTH, pull_context=PullContext(focus="Is it escaped?"))
    assert report.verdict == "incomplete"
    model.reset()
    model.finds("# mail")
    assert (await modelled.review()).verdict == "blocked"


async def test_the_report_says_when_the_parts_could_not_be_grouped(modelled, model):
    for name in "ab":
        model.finds(f"{name} = 1", message=f"Claim {name}.")
    overflow = "This model's maximum context length was exceeded."
    model.fail(400, message=overflow, kind="verify", when=lambda asked: len(asked.claims) > 1)
    report = await modelled.open(BASE).push({f"{name}.py": f"{name} = 1\n" for name in "ab"})
    assert (report.verdict, len(report.findings)) == ("blocked", 2)
    assert report.lenses[0].state == "degraded"
    assert "may repeat" in report.lenses[0].note
