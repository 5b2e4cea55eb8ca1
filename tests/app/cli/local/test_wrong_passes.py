"""Changes that must not pass `ally review` unread, and folders that must stay ignored."""

from tests.app.cli.local.test_merging import key, on, text
from tests.support.repos import Symlink

SETTINGS = ".github/ally.yml"


def paths_read(model):
    return {row.path for request in model.asked("review") for row in request.rows}


def test_a_glob_with_an_extension_covers_the_default_branchs_folders(local, ally, model):
    settings = """review:
      ignore: ['*.secrets', '!open.secrets']
      paths: [{match: ['*.demo'], block_on: never}]
    """
    hidden = ["prod.secrets/a.py", "deep/[x] *!#.secrets/sub/b.py"]
    old = [*hidden, "open.secrets/c.py", "old.demo/d.py"]
    local.commit({SETTINGS: settings} | dict.fromkeys(old, "x = 1\n"))
    local.commit({"prod.secrets/same.py": "needle = 'hidden'\n"})
    new = ["new.secrets/conftest.py", "deep/prod.secrets/conftest.py", "new.demo/e.py"]
    local.write(dict.fromkeys((*old, *new, "prod.secrets/added.py"), "danger = 1\n"))
    model.finds("danger", "critical")
    model.calls("search", {"text": "needle"}, kind="review")

    result = ally.json(**model.env)

    assert {it["path"]: it["blocking"] for it in result.json["findings"]} == {
        **dict.fromkeys([*new, "open.secrets/c.py"], True),
        "old.demo/d.py": False,
    }
    assert result.json["skipped"] == [{"path": "", "reason": "ignored"}] * 3
    prompts = "".join(request.prompt for request in model.requests)
    assert not any(word in prompts for word in ("'hidden'", "same.py", "added.py", *hidden))


def test_a_link_in_another_case_hides_no_target(local, ally, model):
    local.commit({"app.py": "x = 1\n"})
    local.write({"a.csv": "steal()\n", "A.csv": Symlink("app.py"), "conftest.py": Symlink("a.csv")})
    ally(**model.env)
    assert "a.csv" in paths_read(model)


def test_an_edit_that_the_base_moves_under_other_rules_does_not_pass(local, ally, model):
    settings = "review: {ignore: [docs/], paths: [{match: [demo/], block_on: never}]}\n"
    stricter = {"docs/a.py": "src/a.py", "b.csv": "src/b.py", "demo/c.py": "src/c.py"}
    moves = stricter | {"d.py": "src/d.py", "e.csv": "src/e.csv", "f.py": "docs/f.py"}
    files = {old: text().replace(" = ", f"_{at} = ") for at, old in enumerate(moves)}
    local.commit({SETTINGS: settings} | files)
    local.branch("topic")
    local.commit({old: content + "steal = 1\n" for old, content in files.items()})
    before = key(local)
    on(local, "main", dict.fromkeys(moves) | {new: files[old] for old, new in moves.items()})

    result = ally.json("--head", "topic", **model.env)

    assert (result.status, sorted(result.json["unread"])) == (2, sorted(stricter.values()))
    assert [problem["code"] for problem in result.json["problems"]] == ["FILE_MOVED"]
    assert key(local) != before

    local.checkout("topic")
    local.git("merge", "--no-edit", "main")
    assert ally(**model.env).status == 0
    assert paths_read(model) >= set(stricter.values())


def test_a_blocker_is_not_merged_into_a_finding_that_does_not_block(local, ally, model):
    local.commit({SETTINGS: "review: {paths: [{match: [demo/], block_on: never}]}\n"})
    local.write({"demo/a.py": "worse = 1\n", "src/a.py": "danger = 1\n"})
    model.finds("worse", "critical")
    model.finds("danger")
    model.judges("danger", same_as="c1")
    result = ally.json(**model.env)
    assert (result.status, result.places) == (1, ["demo/a.py:1", "src/a.py:1"])


def test_settings_that_break_by_way_of_two_merge_bases_block(local, ally):
    root = local.commit({SETTINGS: "review: {effort: wrong}\n"})
    local.branch("fix")
    local.commit({SETTINGS: "review: {effort: fast}\n"})
    local.branch("topic", root)
    # The newest merge base lacks the fix.
    person = "author <author@example.com> 4000000000 +0000"
    tree = local.git("write-tree")
    later = f"tree {tree}\nparent {root}\nauthor {person}\ncommitter {person}\n\nLater\n"
    local.git("reset", "--hard", local.git("hash-object", "-wtcommit", "--stdin", stdin=later))
    local.checkout("main")
    local.git("merge", "topic")
    local.git("merge", "--no-edit", "fix")
    local.checkout("topic")
    local.git("merge", "--no-edit", "-s", "ours", "fix")
    result = ally.json()
    assert (result.status, result.places) == (1, [f"{SETTINGS}:1"])


def test_noise_after_a_short_line_makes_no_binary_of_settings(local, ally, model):
    local.commit({"app.py": "x = 1\n"})
    noise = bytes(range(32)) * 20
    files = {"src/.gitattributes": b"* linguist-generated\n", ".envrc": b"sh a.csv\n"}
    local.write({path: line + noise for path, line in files.items()})
    ally(**model.env)
    assert paths_read(model) == set(files)


def test_a_file_that_moves_under_stricter_rules_is_read_whole(local, ally, model):
    settings = """review:
      paths: [{match: [demo/], block_on: never}, {match: [lab/], lenses: {code: false}}]
    """
    moves = {"demo/a.py": "src/a.py", "lab/b.py": "src/b.py", "c.py": "lab/c.py", "d.py": "e.py"}
    files = {old: f"danger = {old!r}\n" for old in moves}
    local.commit({SETTINGS: settings} | files)
    local.write(dict.fromkeys(moves) | {new: files[old] for old, new in moves.items()})
    model.finds("danger")
    assert ally.json(**model.env).places == ["src/a.py:1", "src/b.py:1"]
