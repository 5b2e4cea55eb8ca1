"""What people do to a repository. A step gives its description, or None if it cannot be done."""

import itertools
import random
from contextlib import suppress

from . import comments
from .lines import DEFECT, files_at, merge_of
from .oracle import EXEMPT_LABEL, LOCKFILE, SETTINGS, TRANSIENT, VENDORED, conclusion

ROLES = {"keeper": "maintain", "triager": "triage", "reader": "read"}
WRITERS = ("maintainer", "keeper", "author")
OTHERS = ("triager", "reader", "stranger", "outsider", "helper[bot]")
# The last two are source, in folders that are named like files that are skipped.
FOLDERS = ("src/", "src/", "lib/", "notes/", *VENDORED, "tests/a.lock/", "lib/a.min.js/")
REQUESTS = ("/ally review", "/ally retry", "/ally full review")
COMMANDS = (
    "/ally dismiss {id} the caller checks it",
    "Thanks.\n/ally dismiss {id} it cannot happen",
    "/ally track {id} #1",
    "/ally override the site is down",
)
LOOK_ALIKES = (
    "Dismiss handler is the culprit, will fix tomorrow",
    "@ally override makes no sense for this method",
    "@ally dismiss {id} seems wrong to me",
    "> /ally override the site is down",
    "You could say `/ally dismiss {id} it is fine`",
    "/ally dismiss {id}",
    "/ally track {id} #999",
)
_WEIGHTS = {}


def step(weight):
    def register(function):
        _WEIGHTS[function] = weight
        return function

    return register


class People:
    def __init__(self, github, seed):
        self.random = random.Random(seed)
        self._serial = itertools.count(1)
        paths = ("src/a.rb", "src/b.rb", "lib/c.rb", "lib/d.rb", "vendor/e.rb", LOCKFILE)
        files = {path: _text(self._line() for _ in range(12)) for path in paths}
        self.repo = github.create_repo(files=files | {".github/ally.yml": SETTINGS}, private=False)
        self.git = self.repo.git
        for login, role in ROLES.items():
            self.repo.grant(login, role)
        self.repo.open_issue("Deferred findings")
        self.repo.commit("main", self._edit(self.repo.head)[0])
        self._current = None

    def act(self):
        """Take one step. It is most often on the pull request of the step before."""
        while True:
            pulls = self.repo.open_pulls
            if not pulls:
                return self.open(None)
            if self._current not in pulls or self.random.random() < 0.25:
                self._current = self.random.choice(pulls)
            (action,) = self.random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
            with suppress(ValueError):  # The fake's way to say that git found a conflict.
                if done := action(self, self._current):
                    return done

    # Pull requests.

    @step(5)
    def open(self, parent):
        if len(self.repo.open_pulls) >= 3:
            return None
        stacked = parent and parent.head_repo is self.repo and self.random.random() < 0.7
        base = parent.branch if stacked else "main"
        files, what = self._edit(self.repo.branches[base], defect=self.random.random() < 0.5)
        return f"{self._open(base, files=files)}, which {what}"

    @step(4)
    def open_at_the_same_commit(self, old):
        base = self.random.choice([old.base, old.base, "main"])
        if self._holds(base, old.head):
            return None
        closes = len(self.repo.open_pulls) >= 3 or self.random.random() < 0.6
        if closes:
            old.close()
        opened = self._open(base, head=old.head)
        return f"{opened} at the head of #{old.number}{', just closed' if closes else ''}"

    @step(1)
    def close(self, pull):
        pull.close()
        return f"#{pull.number} is closed"

    @step(2)
    def reopen(self, _):
        closed = [it for it in self.repo.pulls.values() if it.closed_at and not it.merged_by]
        if not closed or len(self.repo.open_pulls) >= 3:
            return None
        self._current = self.random.choice(closed)
        self._current.reopen()
        return f"#{self._current.number} is reopened"

    @step(4)
    def retarget(self, pull):
        bases = ["main", *(it.branch for it in self.repo.open_pulls if it.head_repo is self.repo)]
        bases = [it for it in bases if it != pull.base and not self._holds(it, pull.head)]
        if not bases:
            return None
        pull.retarget(self.random.choice(bases))
        return f"#{pull.number} is retargeted to {pull.base}"

    @step(3)
    def label(self, pull):
        by = self.random.choice([*WRITERS, "triager"])
        if EXEMPT_LABEL in pull.labels:
            pull.unlabel(EXEMPT_LABEL, by)
            return f"{by} takes the exempt label off #{pull.number}"
        pull.label(EXEMPT_LABEL, by)
        return f"{by} puts the exempt label on #{pull.number}"

    # Their branches.

    @step(7)
    def push(self, pull):
        files, what = self._edit(pull.head, defect=self.random.random() < 0.5)
        push = self.random.choice([pull.push, pull.push, pull.force_push])
        push(files)
        return f"#{pull.number} gets a {push.__name__} that {what}"

    @step(6)
    def fix(self, pull):
        """Sometimes the fix is itself a defect."""
        if not (defects := self._defects(pull)):
            return None
        old, path = self.random.choice(defects)
        new = self._line(defect=self.random.random() < 0.25)
        lines = files_at(self.git, pull.head)[path]
        pull.push({path: _text(new if line == old else line for line in lines)})
        return f"#{pull.number} replaces {old} with {new} in {path}"

    @step(9)
    def fix_everything(self, pull):
        """Without this, defects pile up and a history stays blocked."""
        if not (defects := dict(self._defects(pull))):
            return None
        files, changes = files_at(self.git, pull.head), {}
        for path in dict.fromkeys(defects.values()):
            changes[path] = _text(self._line() if it in defects else it for it in files[path])
        pull.push(changes)
        return f"#{pull.number} replaces {', '.join(defects)}"

    @step(6)
    def rename(self, pull):
        files = self._code(pull.head)
        old = self.random.choice([path for _, path in self._defects(pull)] or sorted(files))
        new = self._path()
        changes = {old: None, new: _text(files[old])} | self._lockfile_for(new, pull.head)
        pull.push(changes)
        return f"#{pull.number} renames {old} to {new}{_with_lockfile(changes)}"

    @step(1)
    def take_back(self, pull):
        if len(pull.heads) < 2:
            return None
        pull.force_push(to=pull.heads[-2])
        return f"#{pull.number} is force-pushed to its previous head"

    @step(4)
    def update(self, pull):
        tip = self.repo.branches[pull.base]
        if self.git.merge_base(tip, pull.head) == tip:
            return None
        update = self.random.choice([pull.rebase, pull.merge_base_in])
        update()
        return f"#{pull.number} is updated by {update.__name__}"

    @step(1)
    def undo_a_fix_through_two_merge_bases(self, pull):
        if pull.base != "main":
            return None
        (fix, what), (other, _) = self._edit(self.repo.head), self._edit(self.repo.head)
        fix, other = (self._commit([self.repo.head], files) for files in (fix, other))
        main = self._commit([other, fix], tree=self.git.merged_tree(other, fix))
        tree = self.git.merged_tree(pull.head, other)
        head = self._commit([self._commit([pull.head, other], tree=tree), fix], tree=tree)
        self.repo.set_branch("main", main)
        pull.force_push(to=head)
        return f"main merges two commits; #{pull.number} too, with `-s ours` for one that {what}"

    # The default branch.

    @step(3)
    def advance_main(self, _):
        files, what = self._edit(self.repo.head)
        self.repo.commit("main", files)
        return f"main gets a commit that {what}"

    @step(5)
    def merge(self, pull):
        """The parent of a stack if there is one. Its children move to main."""
        pull = next((it for it in self.repo.open_pulls if it.branch == pull.base), pull)
        if pull.base != "main" or conclusion(pull) not in TRANSIENT:
            return None
        pull.squash_merge()
        for child in self.repo.open_pulls:
            if child.base == pull.branch:
                child.retarget("main")
        return f"#{pull.number} is squash-merged, and any children are retargeted to main"

    @step(4)
    def undo_main(self, _):
        last = self.git.show(self.repo.head)
        if not last.parents:
            return None
        merged = any(it.merge_commit == last.sha for it in self.repo.pulls.values())
        if self.random.random() < (0.3 if merged else 0.7):
            self.repo.set_branch("main", last.parents[0])
            return "main is force-pushed to drop its last commit"
        tree = self.git.show(last.parents[0]).tree
        self.repo.set_branch("main", self._commit([last.sha], tree=tree))
        return "main's last commit is reverted"

    # Comments.

    @step(5)
    def ask_for_a_review(self, pull):
        return self._say(pull, REQUESTS, [*WRITERS, *WRITERS, *OTHERS, pull.user.login])

    @step(7)
    def give_a_command(self, pull):
        if conclusion(pull) in TRANSIENT:
            return None
        return self._say(pull, COMMANDS, [*WRITERS, *WRITERS, *OTHERS])

    @step(6)
    def say_something_like_a_command(self, pull):
        return self._say(pull, LOOK_ALIKES, WRITERS) if conclusion(pull) == "failure" else None

    def _say(self, pull, texts, people):
        text, by = self.random.choice(texts), self.random.choice(people)
        present = "\n".join(line for line, _ in self._defects(pull))
        names = {defect: name for name, defect in comments.findings(pull).items()}
        defect = next((it for it in DEFECT.findall(present) if it in names), None)
        if "{id}" in text and not defect:
            return None
        text = text.format(id=names.get(defect))
        threads = [it for it in pull.review_comments if defect and f"`{defect}`" in it.body]
        if self.random.random() < 0.5 and threads:
            pull.reply(threads[0], text, by)
            return f"{by} replies {text!r} to {defect} on #{pull.number}"
        pull.comment(text, by)
        return f"{by} comments {text!r} on #{pull.number}"

    # The parts of steps.

    def _open(self, base, author=None, **content):
        authors = [*["author"] * 6, "helper[bot]", "outsider", "stranger"]
        author = author or self.random.choice(authors)
        title = f"Work item {next(self._serial)}"
        self._current = self.repo.open_pull(
            title=title, body="Changes some calls.", author=author, base=base,
            fork=author == "outsider", message="Change some calls", **content,
        )  # fmt: skip
        return f"{author} opens #{self._current.number} against {base}"

    def _edit(self, commit, defect=False):
        """The files of a commit that adds or replaces one line, and what it does."""
        files, new = self._code(commit), self._line(defect)
        path = self.random.choice([*sorted(files), self._path(), self._path()])
        lines = list(files.get(path) or (self._line() for _ in range(4)))
        at = self.random.randrange(len(lines))
        lines[at : at + self.random.randrange(2)] = [new]
        changes = {path: _text(lines)} | self._lockfile_for(path, commit)
        what = f"puts {new} in {'' if path in files else 'the new '}{path}:{at + 1}"
        return changes, what + _with_lockfile(changes)

    def _lockfile_for(self, path, commit):
        if not path.startswith(VENDORED) or self.random.random() < 0.5:
            return {}
        return {LOCKFILE: _text([*files_at(self.git, commit)[LOCKFILE], self._line()])}

    def _defects(self, pull):
        """(line, path at the head) of those that merging would add."""
        added = merge.added if (merge := merge_of(pull)) else ()
        lines = ((line, path) for path, each in self._code(pull.head).items() for line in each)
        return [(line, path) for line, path in lines if line in added and DEFECT.search(line)]

    def _code(self, commit):
        files = files_at(self.git, commit)
        return {path: lines for path, lines in files.items() if path.endswith(".rb")}

    def _line(self, defect=False):
        return f"{'unsafe' if defect else 'call'}_{next(self._serial)}(input)"

    def _path(self):
        return f"{self.random.choice(FOLDERS)}file_{next(self._serial)}.rb"

    def _holds(self, branch, commit):
        return self.git.merge_base(self.repo.branches[branch], commit) == commit

    def _commit(self, parents, files=None, tree=None):
        return self.git.commit(parents, files or {}, "Change some calls", "author", tree)


def _text(lines):
    return "".join(f"{line}\n" for line in lines)


def _with_lockfile(changes):
    return ", and changes the lockfile" if LOCKFILE in changes else ""
