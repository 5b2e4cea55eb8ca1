"""When a check may pass, and when a model may be called, as the documentation states it."""

import re
from collections import defaultdict

from . import comments
from .lines import defects_in, merge_of
from .model import pulls_behind, title_in

CHECK = "Ally review"
TRANSIENT = ("success", "neutral", "skipped")
EXEMPT_LABEL = "no-review"
SETTINGS = f"review:\n  ignore: [/notes/]\n  exempt:\n    labels: [{EXEMPT_LABEL}]\n"
LOCKFILE = "Gemfile.lock"
VENDORED = ("vendor/", "src/third_party/")

_ASKS = re.compile(r"^/ally (review|retry|full review)\b", re.M)
_OVERRIDES = re.compile(r"^/ally override +\S", re.M)
_DISMISSES = re.compile(r"^/ally dismiss (\w+) +\S", re.M)
_TRACKS = re.compile(r"^/ally track (\w+) #(\d+)", re.M)


def conclusion(pull):
    check = pull.check(CHECK)
    return check and check.conclusion


def changed_lines(merge):
    """(mark, text, path) of each. Code that becomes source by a move counts as added."""
    arrived = {
        text: path
        for text, path in merge.after.items()
        if is_source(path) and not is_source(merge.before.get(text, path))
    }
    added = {("+", text, path) for text, path in (merge.added | arrived).items()}
    return added | {("-", text, path) for text, path in merge.removed.items()}


def lines_to_read(merge):
    """(mark, text) of the changed lines that no rule excludes."""
    changed = changed_lines(merge)
    updates_dependencies = any(path == LOCKFILE for _, _, path in changed)
    return {
        (mark, text)
        for mark, text, path in changed
        if is_source(path) or (path.startswith(VENDORED) and not updates_dependencies)
    }


def is_source(path):
    return path != LOCKFILE and not path.startswith(("notes/", *VENDORED))


class Oracle:
    def __init__(self, repo, model):
        self.repo, self.model = repo, model
        self.read = defaultdict(set)  # (mark, text), by title
        self.settled = set()  # defects
        self.overridden = defaultdict(list)  # by head, what merging would have changed then
        self.unlocked = set()  # titles
        self.cleared = {}  # by merge commit, what a pull request that had succeeded changed
        self.passed_from_memory = set()  # which of a release and a revert have
        self._comments_seen = set()
        self._calls_seen = 0
        self._heads = {}
        self._succeeding = {}

    def faults(self):
        """Call after every step, once Ally is idle."""
        addressed = self._note_comments()
        self._note_readings()
        self._note_merges()
        self._note_updates()
        yield from self._unpermitted_calls(addressed)
        for pull in self.repo.open_pulls:
            if conclusion(pull) in TRANSIENT and (merge := merge_of(pull)):
                for reason in self._reasons_not_to_pass(pull, merge):
                    yield f"#{pull.number} concludes {conclusion(pull)}, but {reason}"

    def _reasons_not_to_pass(self, pull, merge):
        due = set() if EXEMPT_LABEL in pull.labels else lines_to_read(merge)
        defects = defects_in(text for mark, text in due if mark == "+")
        defects |= defects_in(merge.added) & self.model.reported[pull.title]
        # An override covers the change that its author saw, and no more.
        for seen in self.overridden[pull.head]:
            due -= {(mark, text) for mark, text, _ in changed_lines(seen or merge)}
            defects -= defects_in((seen or merge).added)
        unread = due - self.read[pull.title]
        earlier = list(self._cleared_earlier(pull, merge))
        # A release proves something only if part of it had to be read.
        partly_new = due.difference(*(cleared for _, cleared in earlier))
        for kind, cleared in earlier:
            if unread & cleared and (partly_new or kind == "revert"):
                self.passed_from_memory.add(kind)
            unread -= cleared
        if unread:
            yield f"no model read {sorted(mark + text for mark, text in unread)}"
        if unsettled := defects - self.settled:
            yield f"nobody fixed or settled {sorted(unsettled)}"

    def _note_merges(self):
        """A step that merges does nothing else first, so the step before shows what was merged."""
        for pull, merge in self._succeeding.items():
            if pull.merge_commit:
                self.cleared[pull.merge_commit] = merge
        succeeding = (it for it in self.repo.open_pulls if conclusion(it) == "success")
        self._succeeding = {pull: merge for pull in succeeding if (merge := merge_of(pull))}

    def _cleared_earlier(self, pull, merge):
        """The lines of the cleared pull requests that it contains, or that it exactly reverts."""
        git, tip = self.repo.git, self.repo.branches[pull.base]
        for commit, earlier in self.cleared.items():
            read = lines_to_read(earlier)
            if commit in git.log(tip, pull.head):
                yield "release", read
            elif (merge.added, merge.removed) == (earlier.removed, earlier.added):
                yield "revert", {("+" if mark == "-" else "-", text) for mark, text in read}

    def _note_updates(self):
        """An override outlives a push only if merging either head gives the same files."""
        for pull in self.repo.open_pulls:
            before = self._heads.get(pull.number, pull.head)
            self._heads[pull.number] = pull.head
            if before != pull.head and self.overridden[before]:
                merge = merge_of(pull)
                if merge and merge == merge_of(pull, before):
                    self.overridden[pull.head] += [it or merge for it in self.overridden[before]]

    def _unpermitted_calls(self, addressed):
        for asked in self.model.requests[self._calls_seen :]:
            pulls = pulls_behind(asked, self.repo)
            if not any(pull.title in addressed or self._is_trusted(pull) for pull in pulls):
                yield f"a model was called for {pulls}, which nobody trusts"
        self._calls_seen = len(self.model.requests)

    def _is_trusted(self, pull):
        own_bot = pull.user.login.endswith("[bot]") and pull.head_repo is self.repo
        by_writer = comments.can_write(self.repo, pull.user.login)
        return by_writer or own_bot or pull.title in self.unlocked

    def _note_readings(self):
        for asked in self.model.completed:
            self.read[title_in(asked)] |= {(row.mark, row.text) for row in asked.rows}
        # Pull requests at one commit may share a reading.
        for pull in self.repo.open_pulls:
            for other in self.repo.pulls_at[pull.head]:
                self.read[pull.title] |= self.read[other.title]

    def _note_comments(self):
        """Gives the titles on which a writer has just commented, perhaps with a question."""
        addressed = set()
        for pull in self.repo.pulls.values():
            for comment in set(comments.by_writers(pull)) - self._comments_seen:
                self._comments_seen.add(comment)
                addressed.add(pull.title)
                self._note_commands(pull, comment.body)
        return addressed

    def _note_commands(self, pull, text):
        if _ASKS.search(text):
            self.unlocked.add(pull.title)
        if _OVERRIDES.search(text):
            self.overridden[pull.head].append(merge_of(pull))
        issues = self.repo.issues.keys() - self.repo.pulls.keys()
        tracked = [name for name, issue in _TRACKS.findall(text) if int(issue) in issues]
        shown = comments.findings(pull)
        self.settled |= {shown.get(name) for name in (*tracked, *_DISMISSES.findall(text))}
