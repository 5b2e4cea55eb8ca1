"""What is published, and what is dropped."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviewers.lenses.quotes import locate
from reviewers.types.findings import Finding
from reviewers.types.request import Note, PullContext, Remark
from reviewers.types.settings import ReviewRules
from tests.support.reading import AFTER, BEFORE, DEFECT, codes, reasons
from tests.support.repos import Symlink

LINE = "    amount = amount * (1 + discount)"
MESSAGE = "The discount raises the price instead of lowering it."
TOKEN = "ghp_" + "q7Zk2Lm9Xw4Rt6Yb" * 2 + "Hn3v"


async def test_a_clean_change_takes_one_call(pull, model):
    results = await pull.read()
    assert (results.read, results.findings, len(model.requests)) == ({"cart.py"}, (), 1)


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"line": 1},
        {"line": 400},
        {"line": -400},
        {"quote": "amount*(1+discount)"},
        {"quote": f"5+ {LINE}"},
        {"quote": f"-     amount = amount * (1 - discount)\n5+ {LINE}"},
        {"path": "b/cart.py"},
    ],
)
async def test_place_evidence_and_symbol_come_from_the_file(pull, model, given):
    model.finds(DEFECT, **given)
    [found] = (await pull.read()).findings
    assert (found.path, found.line, found.evidence, found.symbol) == ("cart.py", 5, LINE, "total")


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"path": "invented.py"}, "no such file"),
        ({"path": "../cart.py"}, "no such file"),
        ({"path": "link.py"}, "no such file"),
        ({"path": "\0\n"}, "no such file"),
        ({"quote": "amount = amount / discount"}, "the quoted code is not there"),
        ({"quote": ""}, "the quoted code is not there"),
        ({"quote": "t"}, "the quoted code is not there"),
        ({"quote": "amount = sum(prices)", "line": 4}, "not caused by the change"),
        ({"quote": "sum(prices)", "cause": "if discount > 1:"}, "not caused by the change"),
    ],
)
async def test_what_code_cannot_confirm_is_dropped(pull, model, given, reason):
    pull.change({"cart.py": BEFORE, "link.py": Symlink("cart.py")})
    model.finds(DEFECT, **given)
    results = await pull.read()
    assert (results.findings, reasons(results), model.asked("verify")) == ((), [reason], [])


async def test_a_broken_caller_in_an_untouched_file(pull, model):
    caller = "from cart import total\n\nprint(total([1], 0))\n"
    changed = BEFORE.replace("discount):", "discount, tax):")
    pull.change({"cart.py": BEFORE, "shop.py": caller}, {"cart.py": changed})
    model.finds("tax)", path="shop.py", line=3, quote="total([1], 0)", cause="discount, tax")
    [found] = (await pull.read()).findings
    assert (found.path, found.line) == ("shop.py", 3)
    assert {row.path for row in model.asked("verify")[0].rows} == {"cart.py", "shop.py"}


async def test_a_removed_guard_is_placed_where_it_was(pull, model):
    lines = BEFORE.splitlines(keepends=True)
    pull.change(after={"cart.py": "".join(lines[:1] + lines[3:])})
    model.finds("discount > 1", mark="-")
    [found] = (await pull.read()).findings
    assert (found.line, found.evidence) == (2, "    amount = sum(prices)")


async def test_a_finding_in_a_deleted_file(pull, model):
    pull.change(after={"cart.py": None})
    model.finds("sum(prices)", mark="-")
    [found] = (await pull.read()).findings
    assert (found.line, found.evidence) == (4, "    amount = sum(prices)")


@pytest.mark.parametrize("name", ["cart.py", "a b/ü\n## x.py"])
async def test_crlf_a_bom_latin_1_and_odd_names(pull, model, name):
    def saved(text):
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() + b"# caf\xe9\r\n"

    pull.change({name: saved(BEFORE)}, {name: saved(AFTER)})
    model.finds(DEFECT)
    [found] = (await pull.read()).findings
    assert (found.path, found.line, found.evidence) == (name, 5, LINE)


async def test_the_verifier_refutes_and_sees_the_notes(pull, model):
    model.finds(DEFECT)
    model.refutes(reason="A surcharge is meant.")
    notes = (Note(text="Discounts are negative."), Note(text="Elsewhere.", paths=("docs/",)))
    results = await pull.read(pull_context=PullContext(notes=notes))
    assert (results.findings, results.read) == ((), {"cart.py"})
    assert reasons(results) == ["refuted: A surcharge is meant."]
    prompt = model.asked("verify")[0].prompt
    assert "Discounts are negative." in prompt and "Elsewhere." not in prompt


@pytest.mark.parametrize("trouble", ["error", "prose", "silence"])
async def test_nothing_unverified_is_published_or_counted_as_read(pull, model, trouble):
    pull.change(after={"cart.py": AFTER, "other.py": "x = 1\n"})
    model.finds(DEFECT)
    if trouble == "error":
        model.fail(500, kind="verify")
    else:
        model.raw("Agreed." if trouble == "prose" else {"verdicts": []}, kind="verify")
    results = await pull.read()
    assert (results.findings, results.read) == ((), {"other.py"})
    assert codes(results) == ["VERIFICATION_FAILED"]


async def test_silence_on_one_claim_spares_the_others(pull, model):
    pull.change(after={"cart.py": AFTER, "other.py": "limit = 1\n"})
    model.finds(DEFECT)
    model.finds("limit = 1")
    model.raw({"verdicts": [{"id": "c1", "verdict": "upheld"}]}, kind="verify")
    results = await pull.read()
    assert ([each.path for each in results.findings], results.read) == (["cart.py"], {"cart.py"})
    assert codes(results) == ["VERIFICATION_FAILED"]


@pytest.mark.parametrize(
    ("said", "kept"), [("suggestion", "suggestion"), ("Critical", "critical"), ("", "important")]
)
async def test_the_judge_decides_the_severity(pull, model, said, kept):
    model.finds(DEFECT)
    model.judges(severity=said)
    assert (await pull.read()).findings[0].severity == kept


async def test_lenses_that_agree_make_one_finding(pull, model):
    model.finds(DEFECT, "important", MESSAGE, lens="code")
    model.finds(DEFECT, "critical", "A discount raises the price.", lens="structure")
    model.judges("A discount", same_as=MESSAGE)
    [found] = (await pull.read(rules=ReviewRules(effort="thorough"))).findings
    assert (found.severity, found.message, found.also_at) == ("critical", MESSAGE, ())


async def test_two_defects_on_one_line_stay_two_unless_the_verifier_ties_them(pull, model):
    model.finds(DEFECT, message=MESSAGE)
    model.finds(DEFECT, message="Floats lose cents.")
    assert len((await pull.read()).findings) == 2
    model.judges("Floats", same_as="c1")
    model.judges("raises", same_as="c2")
    assert [found.message for found in (await pull.read()).findings] == [MESSAGE]


def earlier(message, severity="important"):
    place = {"path": "cart.py", "line": 5, "evidence": LINE, "symbol": "total"}
    return Finding(id="a1", severity=severity, lens="code", message=message, **place)


@pytest.mark.parametrize("kind", ["known_findings", "open_findings"])
async def test_a_point_is_made_once(pull, model, kind):
    model.finds(DEFECT, message=MESSAGE)
    model.judges(same_as="p1")
    results = await pull.read(**{kind: (earlier("Wrong sign."),)})
    assert (results.findings, [each.id for each in results.repeats]) == ((), ["a1"])
    assert "[p1] cart.py:5 Wrong sign." in model.asked("verify")[0].prompt


def thread(text):
    return PullContext(threads=(Remark(source="maintainer", text=text, path="cart.py", line=6),))


async def test_a_blocking_defect_survives_another_reviewers_thread(pull, model):
    model.finds(DEFECT, message=MESSAGE)
    model.judges(same_as="p1")
    results = await pull.read(pull_context=thread("Wrong sign."))
    assert [finding.raised_by for finding in results.findings] == ["maintainer"]
    assert "Do not repeat" not in model.asked("review")[0].prompt


@pytest.mark.parametrize("found", ["suggestion", "important"])
async def test_a_thread_is_not_repeated_by_a_suggestion(pull, model, found):
    model.finds(DEFECT, found, MESSAGE)
    model.judges(severity="suggestion", same_as="p1")
    results = await pull.read(pull_context=thread(MESSAGE))
    assert (results.findings, reasons(results)) == ((), ["already said"])


async def test_an_old_suggestion_does_not_hide_a_new_defect(pull, model):
    model.finds(DEFECT, message=MESSAGE)
    model.judges(same_as="p1")
    known = (earlier("The price and discount could be decimals.", "suggestion"),)
    assert len((await pull.read(known_findings=known)).findings) == 1


@pytest.mark.parametrize(("severity", "count"), [("suggestion", 0), ("important", 1)])
async def test_code_read_before_yields_no_new_suggestion(pull, model, severity, count):
    pull.change(after={"cart.py": AFTER, "other.py": "x = 1\n"})
    model.finds("x = 1", severity, path="cart.py", line=5, quote=LINE)
    assert len((await pull.read(only={"other.py"})).findings) == count


@pytest.mark.parametrize(
    ("given", "offered"),
    [
        ({"replacement": "    amount *= 1 - discount\n"}, "    amount *= 1 - discount"),
        ({"replacement": "    amount *= (1 - discount"}, None),
        ({"replacement": "amount *= 1 - discount"}, None),
        ({"replacement": LINE}, None),
        ({"replacement": "    amount = '[REDACTED]'"}, None),
        ({"replacement": f"    amount = '{TOKEN}'"}, None),
        ({"replacement": "    (1 - discount)", "quote": DEFECT}, None),
    ],
)
async def test_a_replacement_must_be_whole_and_parse(pull, model, given, offered):
    model.finds(DEFECT, **given)
    assert (await pull.read()).findings[0].replacement == offered


@pytest.mark.parametrize(
    ("code", "offered"),
    [
        ("  port: 8080", True),
        ("  port: 8080\n  tls:\n    on: true", True),
        ("port: 8080", False),
        ("  port: 8080\ntls: true", False),
        ("  host: a\n  port: 8080", False),
        ("  port: 8080\n  name:  b", False),
    ],
)
async def test_a_replacement_keeps_its_indentation_and_repeats_no_neighbour(
    pull, model, code, offered
):
    pull.change(
        {},
        {
            "a.yml": "server:\n  host: a\n  port: 80\n\n  name: b\n",
            "b.yml": "a:\n  b: 1\n  port: 80\n",
        },
    )
    model.finds("port: 80", replacement=code)
    inner, last = (it.replacement for it in (await pull.read()).findings)
    assert inner == (code if offered else None)
    assert last != "port: 8080"


async def test_a_finding_beside_a_secret_never_carries_it(pull, model):
    pull.change({}, {"keys.py": f'connect("{TOKEN}", verify=False)\n'})
    model.finds("verify=False", message=f"Sends {TOKEN} in clear.", replacement="connect()")
    results = await pull.read()
    [found] = results.findings
    assert (found.evidence, found.replacement) == ('connect("[REDACTED]", verify=False)', None)
    assert TOKEN not in repr(results)


async def test_strengths_and_advice_need_evidence(pull, model):
    cite = {"path": "cart.py", "line": 6}
    model.says(
        strengths=[
            cite | {"text": "Rounds once.", "quote": "round(amount, 2)"},
            cite | {"text": "Well tested.", "quote": "assert total"},
        ],
        unmet=[{"criterion": "Add tax", "why": "There is none."}, {"criterion": "Be fast"}],
    )
    issue = Remark(source="#1", text="- [ ] add tax")
    results = await pull.read(pull_context=PullContext(issues=(issue,)))
    assert results.strengths == ("Rounds once.",)
    assert results.advice == ("“Add tax”: There is none.",)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("ab (\t", max_size=8), max_size=9), st.text("ab (\n", max_size=12))
def test_a_located_quote_is_really_there(lines, quote):
    if span := locate(quote, lines, 1):
        assert "".join(quote.split()) in "".join("".join(lines[span.first - 1 : span.last]).split())
    else:
        assert not (quote in lines and set(quote) & set("ab"))


def test_a_quote_far_from_its_line_must_be_unique():
    assert locate("x = 1", ["y = 2", "x = 1"], 400).first == 2
    assert locate("x = 1", ["x = 1", "x = 1"], 400) is None


async def test_a_shortened_path_is_completed(pull, model):
    pull.change({"shop/core/cart.py": BEFORE}, {"shop/core/cart.py": AFTER})
    model.finds(DEFECT, path="/core/cart.py")
    assert [(f.path, f.line) for f in (await pull.read()).findings] == [("shop/core/cart.py", 5)]


async def test_a_pass_that_only_invents_is_degraded(pull, model):
    model.finds(DEFECT, path="/")
    model.finds(DEFECT, quote="never written")
    code = (await pull.read()).lenses[0]
    assert code.state == "degraded"
    assert code.note == "nothing that the model proposed matched the change"
