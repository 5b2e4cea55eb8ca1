import pytest

from reviewers.git.diff import MAX_PATCH_BYTES
from reviewers.types.settings import ReviewRules
from tests.support.history import analyzed, modelled  # noqa: F401

CODE = "".join(f"limit_{n} = {n}\n" for n in range(20)) + "print(missing)\n"
RULES = ReviewRules(ignore=("drafts/",))


@pytest.fixture
def pull(request):
    return request.getfixturevalue("modelled")


@pytest.mark.parametrize(
    ("origin", "edit"),
    [
        ("drafts/job.py", ""),
        ("vendor/job.py", ""),
        ("job.csv", ""),
        ("job.min.js", ""),
        ("third_party/job.py", "done = True\n"),
    ],
)
async def test_a_file_moved_into_source_is_read_whole(pull, model, origin, edit):
    moved = {origin: None, "job.py": CODE + edit}
    report = await pull.open({origin: CODE}).push(moved, rules=RULES)
    rows = model.asked("review")[0].rows
    assert [row.text for row in rows if row.mark == "+"] == (CODE + edit).splitlines()
    assert [(f.rule, f.path, f.line) for f in report.findings] == [("ruff/F821", "job.py", 21)]
    # GitHub shows a pure rename without lines, so no comment can go there.
    assert report.findings[0].on_diff == bool(edit)


async def test_a_move_within_source_brings_nothing_new(pull, model):
    report = await pull.open({"old.py": CODE}).push({"old.py": None, "job.py": CODE})
    assert (report.verdict, model.requests[0].rows) == ("clear", [])


async def test_a_moved_file_too_large_to_read_is_not_clear(pull):
    huge = "x = 1\n" * (MAX_PATCH_BYTES // 5)
    report = await pull.open({"vendor/a.py": huge}).push({"vendor/a.py": None, "a.py": huge})
    assert (report.verdict, report.unread) == ("incomplete", ("a.py",))


async def test_a_file_moved_to_an_ignored_path_counts_as_deleted(pull, model):
    moved = {"job.py": None, "drafts/plan.py": CODE + "launch = 1\n"}
    report = await pull.open({"job.py": CODE, "app.py": "import job\n"}).push(moved, rules=RULES)
    assert "job.py (deleted)" in model.requests[0].prompt
    assert not any(word in model.requests[0].prompt for word in ("drafts", "launch"))
    assert [(f.rule, f.path) for f in report.findings] == [("ty/import-not-found", "app.py")]
