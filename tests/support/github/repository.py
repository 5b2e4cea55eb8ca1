"""A repository, and what people do to it."""

import hashlib
import itertools
import time

from .conversation import Issue
from .pull import Pull


class Repo:
    def __init__(self, github, owner, name, git, *, private, default_branch, parent=None):
        self.github = github
        self.id = github.next_id()
        self.owner = owner
        self.name = name
        self.git = git
        self.private = private
        self.default_branch = default_branch
        self.parent = parent
        self.archived = False
        self.size = git.size_kb()  # it lags, as on GitHub: measured when the default branch moves
        self.installation = None
        self.merge_methods = {"merge", "squash", "rebase"}
        self.roles = {"maintainer": "admin", "author": "write"}
        self.teams = set()  # the slugs of the owner's teams that have access
        self.branches = {}
        self.issues = {}  # by number, pull requests included
        self.pulls = {}
        self.pulls_at = {}  # lists, by each head that they ever had
        self.writings = {}  # comments and reviews, by id
        self.check_runs = {}  # lists, by commit
        self.check_runs_by_id = {}
        self.statuses = {}  # lists, by commit and context
        self.ruleset_checks = {}  # required on the default branch: an App's id or None, by name
        self.protected_checks = {}  # the same, by classic branch protection
        self.merge_queues = {}
        self.last_event = None  # (name, payload), as a workflow would be given it
        self.created_at = self.pushed_at = time.time()
        self._numbers = itertools.count(1)
        self._pulls_from = {}  # by branch; they may belong to the parent
        # A fork shares its parent's objects, as on GitHub, and keeps its refs in a namespace.
        self._refs = f"refs/namespaces/{self.id}/" if parent else ""
        git.set_ref(f"{self._refs}HEAD", f"ref: {self._refs}refs/heads/{default_branch}")

    def __repr__(self):
        return f"<{self.full_name}>"

    @property
    def full_name(self):
        return f"{self.owner.login}/{self.name}"

    @property
    def url(self):
        return f"{self.github.url}/{self.full_name}"

    @property
    def clone_url(self):
        return f"{self.url}.git"

    @property
    def head(self):
        return self.branches[self.default_branch]

    @property
    def open_pulls(self):
        return [pull for pull in list(self.pulls.values()) if pull.state == "open"]

    def check(self, name, sha):
        runs = [run for run in self.check_runs.get(sha, []) if run.name == name]
        return runs[-1] if runs else None

    def resolve(self, ref):
        """The commit that a branch, a pull request's ref or a SHA names, or None."""
        name = ref.removeprefix("refs/").removeprefix("heads/")
        if name in self.branches or name == "HEAD":
            return self.branches.get(name, self.head)
        if any(pull.head == ref for pull in self.pulls_at.get(ref, [])):
            return ref
        commit = self.git.read(f"{ref}^{{commit}}")
        return commit and commit[0]

    # Git.

    def commit(self, branch, files, message="Change some files", by="maintainer"):
        """Commit to a branch; a new one starts from the default branch. Returns the SHA."""
        with self.git.writing:
            tip = self.branches.get(branch) or self.branches.get(self.default_branch)
            sha = self.git.commit([tip] if tip else [], files, message, self.github.user(by).login)
            return self.set_branch(branch, sha, by)

    def set_branch(self, branch, sha, by="maintainer"):
        with self.git.writing:
            self.git.set_ref(f"{self._refs}refs/heads/{branch}", sha)
            before, self.branches[branch] = self.branches.get(branch), sha
            if before != sha:
                self.github.events.push(self, branch, before, sha, by)
            self.pushed_at = time.time()
            if branch == self.default_branch:
                self.size = self.git.size_kb()
            for pull in self._pulls_from.get(branch, []):
                if pull.state == "open" and pull.head != sha:
                    pull.synchronize(sha, by)
            return sha

    def delete_branch(self, branch):
        with self.git.writing:
            self.git.run("update-ref", "-d", f"{self._refs}refs/heads/{branch}")
            self.github.events.push(self, branch, self.branches.pop(branch), None, "maintainer")

    def collect_garbage(self):
        """Forget the commits that no ref reaches, such as heads that were force-pushed away."""
        with self.git.writing:
            self.git.run("repack", "-adq")
            self.git.run("prune")
            self.github.readers.close()

    # Pull requests and issues.

    def open_pull(
        self, files=None, *, title="Change some files", body="", author=None, draft=False,
        base=None, branch=None, head=None, fork=False, labels=(), message=None,
    ):  # fmt: skip
        """Open a pull request that commits `files`, or offers an existing `head` or `branch`.

        `fork` is True or a fork; its pull request is by "outsider" unless `author` is given.
        """
        author = author or ("outsider" if fork else "author")
        source = self.fork(author) if fork is True else fork or self
        base = base or self.default_branch
        with self.git.writing:
            number = next(self._numbers)
            branch = branch or f"change-{number}"
            tip = self.branches[base]
            sha = start = self.git.read(head)[0] if head else source.branches.get(branch, tip)
            if files is not None or start == tip:
                files = {f"change-{number}.txt": "A change.\n"} if files is None else files
                sha = self.git.commit([start], files, message or title, author)
            pull = Pull(
                self, number, base=base, branch=branch, head=sha, head_repo=source, draft=draft,
                title=title, body=body, author=author, labels=labels,
            )  # fmt: skip
            if start != tip:
                pull.fork_point = self.git.merge_base(tip, start)
            vars(pull).update(pull.compare(base, sha))
            source.set_branch(branch, sha, author)
            source._pulls_from.setdefault(branch, []).append(pull)
            self.git.set_ref(f"refs/pull/{number}/head", sha)
            with self.github.lock:
                self.issues[number] = self.pulls[number] = pull
                self.github.events.pull_request(pull, "opened", pull.user)
            return pull

    def add_pulls(self, count, *, author="author", age=0):
        """Many open pull requests, `age` seconds old, with no webhooks and no commits in git."""
        with self.github.lock:
            return [self._add_pull(author, time.time() - age) for _ in range(count)]

    def _add_pull(self, author, when):
        number = next(self._numbers)
        head = hashlib.sha1(f"{self.id}/{number}".encode()).hexdigest()
        pull = self.issues[number] = self.pulls[number] = Pull(
            self, number, base=self.default_branch, branch=f"change-{number}", head=head,
            head_repo=self, title=f"Change {number}", body="", author=author,
        )  # fmt: skip
        pull.created_at = pull.updated_at = when
        return pull

    def open_issue(self, title="Something is wrong", body="", author="author", labels=()):
        with self.github.lock:
            issue = Issue(self, next(self._numbers), title, body, author, labels)
            self.issues[issue.number] = issue
            return issue

    # Settings.

    def grant(self, login, role):
        """`role` is admin, maintain, write, triage or read; None takes access away."""
        login = self.github.user(login).login
        if role:
            self.roles[login] = role
        else:
            self.roles.pop(login, None)

    def fork(self, owner="outsider"):
        with self.git.writing:
            if existing := self.github.repos.get(f"{owner}/{self.name}".lower()):
                return existing
            fork = Repo(
                self.github, self.github.user(owner), self.name, self.git,
                private=self.private, default_branch=self.default_branch, parent=self,
            )  # fmt: skip
            fork.roles = {owner: "admin"}
            fork.set_branch(self.default_branch, self.head)
            return self.github.register(fork)

    def rename(self, name, by="maintainer"):
        with self.github.lock:
            changes = {"repository": {"name": {"from": self.name}}}
            self.name = name
            self.github.register(self)
            self.github.events.repository(self, "renamed", by, changes=changes)

    def transfer(self, owner, by="maintainer"):
        """Move to another owner, who has the App too."""
        with self.github.lock:
            previous = self.owner
            self.uninstall()
            self.owner = self.github.user(owner, "Organization")
            self.github.register(self)
            self.install()
            self.github.events.transferred(self, previous, by)

    def install(self, installation=None, *, announce=True):
        """Add to an installation (or to one with this id); by default, to the owner's."""
        with self.github.lock:
            known = len(self.github.installations)
            self.installation = self.github.installation_for(self.owner, installation)
            self.installation.repos.append(self)
            if announce and len(self.github.installations) > known:
                self.github.events.installation(self.installation, "created")
            elif announce:
                self.github.events.installation_repositories(self.installation, "added", self)
            return self.installation

    def uninstall(self):
        """Remove from its installation, which lives on."""
        with self.github.lock:
            if installation := self.installation:
                installation.repos.remove(self)
                self.installation = None
                self.github.events.installation_repositories(installation, "removed", self)

    def delete(self, by="maintainer"):
        with self.github.lock:
            self.github.events.repository(self, "deleted", by)
            self.uninstall()
            self.github.repos = {k: v for k, v in self.github.repos.items() if v is not self}
