"""A pull request, and what people do to it."""

from . import merge_queue, reviews
from .conversation import Issue, IssueEvent


class Pull(Issue):
    def __init__(self, repo, number, *, base, branch, head, head_repo, draft=False, **issue):
        super().__init__(repo, number, **issue)
        self.base = base
        self.base_sha = repo.branches[base]  # as on GitHub, it lags until the next push
        self.branch = branch
        self.head = head
        self.heads = [head]
        self.head_repo = head_repo
        self.fork_point = self.base_sha
        self.draft = draft
        self.files = []
        self.commits = []
        self.reviews = []
        self.review_comments = []
        self.requested_reviewers = []
        self.requested_teams = []
        self.merge_commit = None
        self.merged_by = None
        self.merged_into = None  # the base's tip before the merge
        repo.pulls_at.setdefault(head, []).append(self)

    @property
    def url(self):
        return f"{self.repo.url}/pull/{self.number}"

    @property
    def threads(self):
        return list(dict.fromkeys(comment.thread for comment in self.review_comments))

    @property
    def review_requests(self):
        """The login or team slug of each review request ever made, in order."""
        return [event.name for event in self.history if event.event == "review_requested"]

    def reviews_by(self, who):
        """Leaves out the empty reviews that GitHub wraps around replies."""
        return [r for r in self.reviews if r.user is self.github.user(who) and r.body]

    def check(self, name, sha=None):
        """The latest run of that name on the head, or None."""
        return self.repo.check(name, sha or self.head)

    # The branch. Each of these returns the new head.

    def push(self, files, message="Update the change", by=None):
        return self.head_repo.commit(self.branch, files, message, by=by or self.user)

    def force_push(self, files=None, *, to=None, message="Rework the change"):
        """Squash the branch into one new commit with `files` changed, or move it `to` a commit."""
        with self.repo.git.writing:
            tree = self.repo.git.show(self.head).tree
            return self._move(to or self._commit([self.fork_point], files, message, tree))

    def rebase(self, files=None):
        """Replay this branch's own work on the base's tip, as one commit.

        `files` resolves conflicts, and may change anything else.
        """
        git = self.repo.git
        with git.writing:
            tip = self.repo.branches[self.base]
            onto = self._commit([self.fork_point], None, "Base", git.show(tip).tree)
            tree = git.merged_tree(onto, self.head, resolved=files or ())
            self.fork_point = tip
            return self._move(self._commit([tip], files, self.title, tree))

    def merge_base_in(self, files=None):
        with self.repo.git.writing:
            tip = self.repo.branches[self.base]
            tree = self.repo.git.merged_tree(self.head, tip, resolved=files or ())
            self.fork_point = tip
            return self._move(self._commit([self.head, tip], files, f"Merge {self.base}", tree))

    # The page.

    def retarget(self, base, by=None):
        with self.repo.git.writing:
            changes = {"base": {"ref": {"from": self.base}, "sha": {"from": self.base_sha}}}
            comparison = self.compare(base, self.head)
            self._change("edited", by, {"changes": changes}, base=base, **comparison)

    def edit(self, *, title=None, body=None, by=None):
        fields = {k: v for k, v in {"title": title, "body": body}.items() if v is not None}
        changes = {name: {"from": getattr(self, name) or ""} for name in fields}
        self._change("edited", by, {"changes": changes}, **fields)

    def label(self, name, by="maintainer"):
        with self.github.lock:
            if name not in self.labels:
                self._change("labeled", by, {"label": name}, labels=[*self.labels, name])

    def unlabel(self, name, by="maintainer"):
        with self.github.lock:
            labels = [label for label in self.labels if label != name]
            self._change("unlabeled", by, {"label": name}, labels=labels)

    def ready(self, by=None):
        self._change("ready_for_review", by, draft=False)

    def convert_to_draft(self, by=None):
        self._change("converted_to_draft", by, draft=True)

    def reopen(self, by=None):
        with self.repo.git.writing:
            moved = self._take_head(self.head_repo.branches.get(self.branch, self.head))
            self._change("reopened", by, state="open", closed_at=None, **moved)

    def squash_merge(self, by="maintainer", delete_branch=False):
        """Deleting the branch moves the pull requests stacked on it to this one's base."""
        return self.merge("squash", by, delete_branch)

    def merge(self, method="merge", by="maintainer", delete_branch=False):
        """`method` is merge, squash or rebase. Returns the base's new tip."""
        git = self.repo.git
        with git.writing:
            sha = tip = self.repo.branches[self.base]
            if method == "rebase":
                for commit in map(git.show, git.log(tip, self.head)):
                    if len(commit.parents) == 1:
                        onto = self._commit(commit.parents, None, "Base", git.show(sha).tree)
                        tree = git.merged_tree(onto, commit.sha)
                        sha = self._commit([sha], None, commit.message, tree)
            else:
                parents = {"merge": [tip, self.head], "squash": [tip]}[method]
                tree = git.merged_tree(tip, self.head)
                sha = self._commit(parents, None, f"{self.title} (#{self.number})", tree)
            self.repo.set_branch(self.base, sha, by)
            self.merged_into = tip
            self.merge_commit, self.merged_by = sha, self.github.user(by)
            self.close(by)
            if delete_branch:
                for child in self.repo.open_pulls:
                    if child.base == self.branch:
                        child.retarget(self.base, by)
                self.head_repo.delete_branch(self.branch)
            return sha

    def enqueue(self, by="maintainer"):
        """Join the base's merge queue. Returns the MergeGroup."""
        return merge_queue.enqueue(self, by)

    def request_review(self, *logins, teams=(), by="maintainer"):
        with self.github.lock:
            users = [self.github.user(login) for login in logins]
            reviews.check_reviewers(self, users, teams)
            for user in users:
                if user.login not in self.requested_reviewers:
                    self.requested_reviewers.append(user.login)
                    self._note("review_requested", by, user.login)
            for slug in teams:
                if slug not in self.requested_teams:
                    self.requested_teams.append(slug)
                    self._note("review_requested", by, slug, is_team=True)

    def remove_review_request(self, login, by="maintainer"):
        with self.github.lock:
            if login in self.requested_reviewers:
                self.requested_reviewers.remove(login)
                self._note("review_request_removed", by, login)

    def review(self, body, by="maintainer", event="COMMENT", comments=(), commit_id=None):
        """`comments` are as in the API: {"path": ..., "line": ..., "body": ...}."""
        with self.github.lock:
            return reviews.submit_review(
                self, self.github.user(by), body, event, commit_id, comments
            )

    def reply(self, review_comment, body, by="maintainer"):
        with self.github.lock:
            return reviews.reply(review_comment, self.github.user(by), body)

    def rerun_check(self, name, by="maintainer"):
        self.check(name).rerun(by)

    def rerun_all_checks(self, by="maintainer"):
        self.github.events.check_suite(self.repo, self.head, by)

    # GitHub's own bookkeeping.

    def compare(self, base, head):
        git, tip = self.repo.git, self.repo.branches[base]
        return {"base_sha": tip, "files": git.diff(tip, head), "commits": git.log(tip, head)}

    def synchronize(self, head, by):
        extra = {"before": self.head, "after": head}
        self._change("synchronize", by, extra, **self._take_head(head))

    def _take_head(self, head):
        if head == self.head:
            return {}
        self.repo.git.set_ref(f"refs/pull/{self.number}/head", head)
        if head not in self.heads:
            self.repo.pulls_at.setdefault(head, []).append(self)
        for thread in self.threads:
            thread.follow(self.repo.git, head)
        return {"head": head, "heads": [*self.heads, head], **self.compare(self.base, head)}

    def _commit(self, parents, files, message, tree):
        return self.repo.git.commit(parents, files or {}, message, self.user.login, tree)

    def _move(self, sha):
        return self.head_repo.set_branch(self.branch, sha, self.user)

    def _note(self, action, by, name, is_team=False):
        event = IssueEvent(self.github.next_id(), action, self.github.user(by), name, is_team)
        self.history.append(event)
        self._change(action, by, {"request": event})

    def _announce(self, action, sender, **extra):
        self.github.events.pull_request(self, action, sender, **extra)
