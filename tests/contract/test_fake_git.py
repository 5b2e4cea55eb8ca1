"""The fake's repositories, as git sees them."""

import base64
import subprocess

import pytest

from tests.support.github import Symlink
from tests.support.github.git import ENV


@pytest.fixture
def git(tmp_path, repo):
    def run(*args, token=None):
        secret = base64.b64encode(f"x-access-token:{token or repo.installation.token()}".encode())
        header = f"http.extraheader=Authorization: Basic {secret.decode()}"
        done = subprocess.run(
            ["git", "-C", tmp_path, "-c", header, *args],
            env=ENV | {"GIT_TERMINAL_PROMPT": "0"}, capture_output=True, text=True, check=True,
        )  # fmt: skip
        return done.stdout.strip()

    run("init", "--quiet", "--bare")
    return run


def changed(pr):
    return {file.path: file.status for file in pr.files}


@pytest.mark.parametrize("protocol", [0, 2])
def test_a_forks_pull_request_is_fetched_from_the_base(repo, git, protocol):
    pr = repo.open_pull({'odd "name"\n.bin': b"\0\xff"}, fork=True)
    version = ("-c", f"protocol.version={protocol}")
    git(*version, "fetch", "--filter=blob:none", repo.clone_url, "refs/pull/1/head")
    assert git("rev-parse", "FETCH_HEAD") == pr.head
    refs = git(*version, "ls-remote", repo.clone_url).split()[1::2]
    assert refs == ["HEAD", "refs/heads/main", "refs/pull/1/head"]


def test_a_large_request_is_accepted_gzipped(repo, git):
    heads = [repo.open_pull().head for _ in range(25)]
    git("fetch", repo.clone_url, *heads)
    assert len(git("rev-list", *heads).split()) == 26


def test_git_checks_the_token(github, repo, git):
    other = github.create_repo("other/secret")
    token = repo.installation.token()
    with pytest.raises(subprocess.CalledProcessError):
        git("ls-remote", other.clone_url, token=token)
    github.expire_tokens()
    with pytest.raises(subprocess.CalledProcessError):
        git("ls-remote", repo.clone_url, token=token)
    assert {request.status for request in github.git_requests} == {401, 404}


def test_an_old_head_lasts_until_it_is_collected(repo, pr, git):
    older, old = pr.head, pr.force_push({"b.txt": "b\n"})
    pr.force_push({"c.txt": "c\n"})
    git("fetch", repo.clone_url, older)
    repo.collect_garbage()
    with pytest.raises(subprocess.CalledProcessError):
        git("fetch", repo.clone_url, old)
    git("fetch", repo.clone_url, pr.head)


def test_a_local_repository_is_imported(github, repo, pr, git, tmp_path):
    git("fetch", repo.clone_url, "main:trunk", f"{pr.branch}:topic")
    git("symbolic-ref", "HEAD", "refs/heads/trunk")
    imported = github.create_repo("org/imported", source=tmp_path)
    assert (imported.default_branch, imported.head) == ("trunk", repo.head)
    offered = imported.open_pull(head=pr.head)
    assert (offered.head, changed(offered)) == (pr.head, {"a.txt": "modified"})


def test_each_kind_of_change_is_listed(repo):
    files = {
        "a.txt": Symlink("z.txt"),
        "docs/guide.md": None,
        "guide.md": "# Guide\n",
        "z.txt": "z",
    }
    pr = repo.open_pull(files)
    assert changed(pr) == {"a.txt": "changed", "guide.md": "renamed", "z.txt": "added"}
    assert pr.files[-1].patch.startswith("@@ -0,0 +1 @@\n+z")


def test_a_conflict_must_be_resolved(repo, pr):
    repo.commit("main", {"a.txt": "rewritten\n"})
    with pytest.raises(ValueError, match=r"a\.txt"):
        pr.rebase()
    pr.merge_base_in({"a.txt": "both\n"})
    assert repo.git.show(pr.head).parents == [pr.heads[0], repo.head]
    assert pr.files[0].patch == "@@ -1 +1 @@\n-rewritten\n+both"


def test_a_stack_is_squashed_retargeted_and_restacked(repo):
    parent = repo.open_pull({"one.txt": "1\n"})
    child = repo.open_pull({"one.txt": "one\n", "two.txt": "2\n"}, base=parent.branch)
    grandchild = repo.open_pull({"three.txt": "3\n"}, base=child.branch)

    parent.squash_merge(delete_branch=True)
    assert (child.base, changed(child)) == ("main", {"one.txt": "added", "two.txt": "added"})
    child.rebase()
    grandchild.rebase()
    assert changed(child) == {"one.txt": "modified", "two.txt": "added"}
    assert changed(grandchild) == {"three.txt": "added"}
