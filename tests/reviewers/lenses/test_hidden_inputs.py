"""Secrets, ignored files and the change's own rules reach the model by no side input."""

from reviewers.types.request import PullContext, Remark
from reviewers.types.settings import ReviewRules
from tests.support.history import modelled  # noqa: F401

RULES = ReviewRules(ignore=["/vault/", ".env"])
TOKEN = "ghp_" + "q7Zk2Lm9Xw4Rt6Yb" * 2 + "Hn3v"
BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
KEY = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *[BODY] * 8, "-----END PRIVATE KEY-----"])


def shown(model):
    return "\n".join(asked.prompt for asked in model.requests)


async def test_messages_rules_and_related_code_hide_them(modelled, model):  # noqa: F811
    imports = "@vault/a.md @docs/../vault/a.md @/vault/a.md @../vault/a.md @docs/a.md @docs/b.md"
    base = {
        "CLAUDE.md": imports,
        "docs/a.md": f"Wanted rule. {TOKEN}\n{KEY}\n",
        "vault/a.md": "Unwanted rule.\n",
        "vault/lib.py": "def hidden():\n    return 'Unwanted code'\n",
        "lib.py": f'def key():\n    return """\n{KEY}\n""", "{TOKEN}", "Wanted code"\n',
    }
    repo = modelled.open(base).repo
    repo.git("commit", "--allow-empty", "-m", f"Wanted message {TOKEN}\n\n{KEY}")
    said = (Remark(source="a", text=f"Wanted reply {TOKEN}\n{KEY}", about=KEY),)
    use = "from lib import key\nfrom vault.lib import hidden\n\nboth = key(), hidden()\n"
    await modelled.push(
        {"use.py": use, "docs/b.md": "Own rule.\n", ".cursor/BUGBOT.md": "Own rule.\n"},
        rules=RULES,
        trusted_commit=repo.git("rev-parse", "main").strip(),
        pull_context=PullContext(conversation=said, failures=said, threads=said),
    )
    text = shown(model)
    assert [it for it in ("rule", "code", "message", "reply") if f"Wanted {it}" not in text] == []
    assert [it for it in ("Unwanted", TOKEN[:12], BODY[20:40]) if it in text] == []
    assert text.count("Own rule.") == text.count("1+ Own rule.") > 0


async def test_a_check_that_names_an_ignored_file_is_not_quoted(modelled, model):  # noqa: F811
    paths = ("vault/a.py:3", '"/work/app/vault/a.py", line 3', r"D:\app\vault\a.py", ".env")
    failures = [Remark(source="unit", text=f"At {it}:\n  Unwanted = 1") for it in paths]
    failures.append(Remark(source="lint", text="new.py:1 Wanted"))
    context = PullContext(failures=tuple(failures))
    await modelled.open({"a.py": ""}).push({"new.py": "a = 1\n"}, rules=RULES, pull_context=context)
    assert "Unwanted" not in shown(model)
    assert "unit:" in shown(model)
    assert "Wanted" in shown(model)


async def test_a_resolution_hides_what_an_ignored_origin_held(modelled, model):  # noqa: F811
    text = "".join(f"v{n} = {n}\n" for n in range(20)) + "last = {!r}\n"
    repo = modelled.open({"vault/a.py": text.format("old"), "b.py": "b = 1\n"}).repo
    moved = {"vault/a.py": None, "a.py": text.format("ours"), "b.py": "b = 2\n"}
    previous = (await modelled.push(moved, rules=RULES)).head
    repo.checkout("main")
    repo.commit({"vault/a.py": text.format("Unwanted"), "b.py": "b = 3\n"})
    repo.checkout("topic")
    repo.git("merge", "-X", "ours", "main")
    await modelled.push({"a.py": text.format("both")}, rules=RULES, previous_head=previous)
    assert "- <<<<<<<" in shown(model)
    assert "Unwanted" not in shown(model)
