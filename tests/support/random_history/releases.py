"""People whose work goes through `develop`: they merge, revert and release."""

from contextlib import suppress

from .oracle import TRANSIENT, conclusion, is_source
from .steps import People

METHODS = ("merge", "squash", "rebase")


class Releasers(People):
    """A free walk seldom gets as far as a release, so these follow a plan."""

    def __init__(self, github, seed):
        super().__init__(github, seed)
        self.repo.set_branch("develop", self.repo.head)
        self._plan = self._releases()

    def act(self):
        while True:
            action, pull = next(self._plan)
            with suppress(ValueError):  # The fake's way to say that git found a conflict.
                if done := action(pull):
                    return done

    def _releases(self):
        while True:
            for _ in range(2):
                yield self.open_a_feature, None
            for pull in self.repo.open_pulls:
                yield from self._finish(pull)
            yield self.open_a_revert, pull
            for revert in self.repo.open_pulls:
                yield from self._finish(revert, merged=self.random.random() < 0.3)
            yield self.push_to_develop, None
            if self.random.random() < 0.5:
                yield self.advance_main, None
            yield self.open_a_release, None
            for release in self.repo.open_pulls:
                yield self.fix_everything, release
                yield self.random.choice([self.merge_main_into_develop, self.rename]), release
                yield from self._finish(release)
            # Otherwise a conflict, or a defect, would spoil every later release.
            yield self.reset_develop, None

    def _finish(self, pull, merged=True):
        """Most get what they need to pass. An administrator merges the others as they are."""
        if merged and self.random.random() < 0.3:
            yield self.random.choice([self.push, self.rename, self.label, self.update]), pull
        if merged and conclusion(pull) not in TRANSIENT:
            yield self.random.choice([self.fix_everything, self.give_a_command]), pull
        if merged:
            yield self.merge_by_any_method, pull
        if pull.state == "open":
            yield self.close, pull

    def open_a_feature(self, _):
        files, what = self._edit(self._develop, defect=self.random.random() < 0.25)
        author = self.random.choice([*["author"] * 7, "outsider"])
        return f"{self._open('develop', author, files=files)}, which {what}"

    def merge_by_any_method(self, pull):
        method = self.random.choice(METHODS)
        pull.merge(method)
        return f"#{pull.number} is merged into {pull.base} by {method}"

    def open_a_revert(self, pull):
        """Sometimes it slips in another edit."""
        if pull.merge_commit != self._develop:
            return None
        tree = self.git.show(pull.merged_into).tree
        files, what = self._edit(tree) if self.random.random() < 0.3 else ({}, "")
        head = self._commit([pull.merge_commit], files, tree)
        opened = self._open("develop", author="author", head=head)
        return f"{opened}, which reverts #{pull.number}{' and ' * bool(what)}{what}"

    def push_to_develop(self, _):
        files, what = self._edit(self._develop, defect=self.random.random() < 0.3)
        self.repo.commit("develop", files)
        return f"develop gets a commit that {what}"

    def open_a_release(self, _):
        if self._holds("main", self._develop):
            return None
        return f"{self._open('main', author='author', branch='develop')}, from develop"

    def merge_main_into_develop(self, _):
        """The merge holds an edit of its own, as a conflict's resolution does."""
        if self._holds("develop", self.repo.head):
            return None
        tree = self.git.merged_tree(self._develop, self.repo.head)
        files, what = self._edit(tree, defect=self.random.random() < 0.5)
        self.repo.set_branch("develop", self._commit([self._develop, self.repo.head], files, tree))
        return f"develop merges main in a commit that also {what}"

    def reset_develop(self, _):
        if self._holds("main", self._develop) or self.random.random() < 0.15:
            return None
        self.repo.set_branch("develop", self.repo.head)
        return "develop is reset to main"

    def _edit(self, commit, defect=False):
        """Of source only: a release of files that are out of scope would show nothing."""
        while True:
            files, what = super()._edit(commit, defect)
            if all(map(is_source, files)):
                return files, what

    @property
    def _develop(self):
        return self.repo.branches["develop"]
