"""A model that gives Ally no second chance."""

import re
from collections import defaultdict

from tests.support.model import StubModel

from .lines import DEFECT, defects_in, merge_of, paths_by_line


def title_in(asked):
    found = re.search(r"Work item \d+", asked.prompt)
    return found and found[0]


def pulls_behind(asked, repo):
    """The pull request that a call names or, as only reviews name one, all whose code it shows."""
    if title := title_in(asked):
        return [pull for pull in repo.pulls.values() if pull.title == title]
    shown = {row.text for row in asked.rows if row.mark != "-"}
    return [it for it in repo.pulls.values() if shown <= paths_by_line(repo.git, it.head).keys()]


class StingyModel(StubModel):
    """Reports a defect to a pull request in one step, and then is silent while the defect stays.

    It rules that a finding is fixed only when the head no longer has the defect.
    """

    def __init__(self, repo):
        super().__init__()
        self.repo = repo
        self.completed = []
        self.reported = {}  # the defects, by title
        self._just_reported = defaultdict(set)

    def end_step(self):
        """A defect that leaves the change and comes back is planted anew."""
        reported = {}
        for pull in self.repo.pulls.values():
            reported[pull.title] = self._said(pull) | self._just_reported.pop(pull.title, set())
            if merge := pull.state == "open" and merge_of(pull):
                reported[pull.title] &= defects_in(merge.added)
        self.reported = reported

    def _said(self, pull):
        """A new pull request is not told what an earlier one at its commit was."""
        if pull.title in self.reported:
            return self.reported[pull.title]
        earlier = (it for it in self.repo.pulls_at[pull.head] if it.head == pull.head)
        return set().union(*(self.reported.get(it.title, ()) for it in earlier))

    def _review(self, asked):
        self.completed.append(asked)
        return super()._review(asked)

    def _findings(self, asked):
        (pull,), findings = pulls_behind(asked, self.repo), []
        for row in asked.rows:
            defect = DEFECT.search(row.text)
            if defect and row.mark == "+" and defect[0] not in self._said(pull):
                self._just_reported[pull.title].add(defect[0])
                message = f"`{defect[0]}` runs its input without checking it."
                details = {"severity": "critical", "lens": "code", "remedy": "Check the input."}
                findings.append(row.citation | details | {"message": message})
        return findings

    def _rule(self, asked):
        heads = [pull.head for pull in pulls_behind(asked, self.repo) if pull.state == "open"]
        if not heads:
            return {"rulings": []}
        present = defects_in(line for head in heads for line in paths_by_line(self.repo.git, head))
        fixed = asked.cite("") | {"state": "fixed", "reason": "The call is gone."}
        gone = (name for name, text in asked.claims.items() if not defects_in([text]) & present)
        return {"rulings": [{"id": name} | fixed for name in gone]}
