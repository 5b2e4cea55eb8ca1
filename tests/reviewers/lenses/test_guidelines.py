"""The rule files that teams already have. Those to be shown say `wanted`."""

import re

from tests.support.reading import AFTER, BEFORE


def rule(front, text):
    return f"\ufeff---\r\n{front}\r\n---\r\n{text}\r\n"


async def test_each_vendors_rules_are_read_where_they_apply(pull, model):
    copilot = ".github/instructions"
    files = {
        ".cursor/BUGBOT.md": "wanted-bugbot",
        "shop/.cursor/BUGBOT.md": "wanted-nested",
        "blog/.cursor/BUGBOT.md": "unwanted",
        ".cursor/rules/always.mdc": rule("globs:\r\nalwaysApply: true", "wanted-always"),
        ".cursor/rules/a/globs.mdc": rule("globs: *.ts, **/*.{pyi,py}", "wanted-globs"),
        ".cursor/rules/list.mdc": rule('globs:\r\n  - "shop/**"', "wanted-list"),
        ".cursor/rules/other.mdc": rule('description: Discounts\r\nglobs: ["*.ts"]', "unwanted"),
        ".cursor/rules/about.mdc": rule("description: Discounts", "wanted-about"),
        ".cursor/rules/elsewhere.mdc": rule("description: Translations", "unwanted"),
        ".cursor/rules/manual.mdc": rule("alwaysApply: false", "unwanted"),
        ".cursor/rules/invalid.mdc": rule("globs: !, a\\", "unwanted"),
        "shop/.cursor/rules/near.mdc": rule('globs: ["*.py"]', "wanted-near"),
        f"{copilot}/a/py.instructions.md": rule('applyTo: "docs/**,**/*.py"', "wanted-copilot"),
        f"{copilot}/go.instructions.md": rule("applyTo: '**/*.go, *.py'", "unwanted"),
        f"{copilot}/agent.instructions.md": rule(
            'applyTo: "**"\r\nexcludeAgent: "code-review"', "unwanted"
        ),
        ".claude/CLAUDE.md": "wanted-claude. See @../docs/a.md, not `@../b.md` or @../../b.md.",
        "docs/a.md": "wanted-import\r\n@more.md\r\n```\r\n@../b.md\r\n```",
        "docs/more.md": "wanted-deeper @a.md",
        "b.md": "unwanted",
    }
    pushed = {"shop/cart.py": AFTER, "x.txt": "x", ".cursor/BUGBOT.md": "unwanted"}
    pull.change(files | {"shop/cart.py": BEFORE}, pushed)
    await pull.read(only={"shop/cart.py"})
    prompt = model.requests[0].prompt
    expected = re.findall(r"wanted-\w+", "\n".join(files.values()))
    assert sorted(re.findall(r"wanted-\w+", prompt)) == sorted(expected)
    assert not re.search("unwanted|alwaysApply|\r|\ufeff", prompt)
    assert "py.instructions.md (only for docs/** **/*.py)" in prompt


async def test_the_relevant_sections_of_long_guidelines_are_chosen(pull, model):
    filler = "".join(f"## Topic {n}\n" + "Label the release notes. " * 40 + "\n" for n in range(40))
    last = "## Prices\nA discount lowers the amount.\n"
    pull.change({"cart.py": BEFORE, "AGENTS.md": filler + last, "REVIEW.md": "No floats."})
    results = await pull.read()
    prompt = model.requests[0].prompt
    assert last in prompt and "No floats." in prompt
    assert 10 < prompt.count("## Topic") <= 16
    assert "most relevant sections" in results.lenses[0].note
