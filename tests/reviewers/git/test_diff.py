import json
import subprocess

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reviewers.git.diff import MAX_PATCH_BYTES, Patches, parse_hunks
from reviewers.git.text import decode, decode_path, encode_path, split_lines
from tests.support.repos import GIT_ENV

AWKWARD_LINES = [
    *(b"", b"a", b"b", b"c", b" ", b"\r", b"d\r", b"e\rf", b"\x0c", b"caf\xe9", b"\xe2\x80\xa8"),
    *(b"diff --git a/x b/x", b"@@ -1 +1 @@", b"--- a/x", b"+++ b/x", b"index 1..2", b"\\ No", b"-"),
]
files = st.builds(
    lambda bom, lines, end: bom + b"\n".join([*lines, b"last"]) + end,
    st.sampled_from([b"", b"\xef\xbb\xbf"]),
    st.lists(st.sampled_from(AWKWARD_LINES), max_size=30),
    st.sampled_from([b"", b"\n", b"\r\n"]),
)


def section(old, new, body):
    return b"diff --git a/f b/f\nindex %s..%s 100644\n--- a/f\n+++ b/f\n%s" % (old, new, body)


@settings(
    derandomize=True,
    max_examples=120,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(old=files, new=files, piece=st.integers(1, 200))
def test_hunks_of_a_real_diff_rebuild_the_new_file(tmp_path, old, new, piece):
    (tmp_path / "old").write_bytes(old)
    (tmp_path / "new").write_bytes(new)
    command = ["git", "diff", "--no-index", "--full-index", "old", "new"]
    output = subprocess.run(command, cwd=tmp_path, env=GIT_ENV, capture_output=True).stdout
    patches = Patches()
    for start in range(0, len(output), piece):
        patches.feed(output[start : start + piece])
    patches.end()

    assert len(patches.kept) == (old != new)
    before, after = split_lines(decode(old)), split_lines(decode(new))
    rebuilt, taken = [], 0
    for hunk in parse_hunks(b"".join(patches.kept.values())):
        olds = [line for line in hunk.lines if line.mark != "+"]
        news = [line for line in hunk.lines if line.mark != "-"]
        assert (len(olds), len(news)) == (hunk.old_count, hunk.new_count)
        assert all(before[line.old - 1] == line.text for line in olds)
        assert all(after[line.new - 1] == line.text for line in news)
        rebuilt += before[taken : hunk.old_start - 1] + [line.text for line in news]
        taken = hunk.old_start - 1 + hunk.old_count
    assert rebuilt + before[taken:] == after


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from([b"\\", b"x", b"e9", b"5c", b"\xe9", b"\xc3\xa9", b"\n", b"2d"])))
def test_every_path_survives_json_and_keeps_its_identity(parts):
    raw = b"".join(parts)
    assert encode_path(json.loads(json.dumps(decode_path(raw), ensure_ascii=False).encode())) == raw


def test_a_huge_patch_is_dropped_and_its_neighbours_are_kept():
    patches = Patches()
    patches.feed(section(b"1", b"2", b"@@ -0,0 +1 @@\n"))
    for _ in range(40):
        patches.feed(b"+x\n" * (MAX_PATCH_BYTES // 30))
    patches.feed(section(b"3", b"4", b"@@ -1 +1 @@\n-a\n+b\n"))
    patches.end()
    assert (patches.too_large, list(patches.kept)) == ({("1", "2")}, [("3", "4")])


def test_when_memory_runs_short_the_largest_patch_goes_first():
    patches = Patches(max_weight=22_000)
    for number, lines in ((b"1", 100), (b"2", 20), (b"3", 20)):
        patches.feed(section(b"0", number, b"@@ -0,0 +1 @@\n" + b"+x\n" * lines))
    patches.end()
    assert (patches.too_large, list(patches.kept)) == ({(None, "1")}, [(None, "2"), (None, "3")])
