"""A branch's merge queue: each entry's commit holds it and all the entries ahead of it."""

from dataclasses import dataclass


@dataclass(eq=False)
class MergeGroup:
    pull: object
    head: str
    base_sha: str
    base: str

    @property
    def branch(self):
        return f"gh-readonly-queue/{self.base}/pr-{self.pull.number}-{self.base_sha}"

    def check(self, name):
        return self.pull.repo.check(name, self.head)

    def dequeue(self, by="maintainer"):
        """Leave the queue. The groups behind this one are built anew, and returned."""
        repo = self.pull.repo
        with repo.git.writing:
            queue = repo.merge_queues[self.base]
            place = queue.index(self)
            repo.merge_queues[self.base] = queue[:place]
            for group in queue[place:]:
                reason = "dequeued" if group is self else "invalidated"
                repo.delete_branch(group.branch)
                repo.github.events.merge_group(group, "destroyed", by, reason=reason)
            return [enqueue(group.pull, by) for group in queue[place + 1 :]]


def enqueue(pull, by):
    repo = pull.repo
    with repo.git.writing:
        # A layer of a stack joins the queue of the layer below, which stays its base.
        queued = (group for queue in repo.merge_queues.values() for group in queue)
        base = next((it.base for it in queued if it.pull.branch == pull.base), pull.base)
        queue = repo.merge_queues.setdefault(base, [])
        tip = queue[-1].head if queue else repo.branches[base]
        tree = repo.git.merged_tree(tip, pull.head)
        message = f"Merge pull request #{pull.number}"
        head = repo.git.commit([tip, pull.head], {}, message, pull.user.login, tree)
        group = MergeGroup(pull, head, tip, base)
        repo.set_branch(group.branch, head, by)
        queue.append(group)
        repo.github.events.merge_group(group, "checks_requested", by)
        return group


def open_queue_draft(pulls, author="mergify[bot]"):
    """As Mergify tests a batch: in a draft that merges each pull request's head into the base."""
    repo = pulls[0].repo
    with repo.git.writing:
        tip = repo.git.commit([repo.head], {}, "Start the batch", author)
        for pull in pulls:
            tree = repo.git.merged_tree(tip, pull.head)
            tip = repo.git.commit([tip, pull.head], {}, f"Merge of #{pull.number}", author, tree)
        branch = f"mergify/merge-queue/{tip[:10]}"
        return repo.open_pull(head=tip, branch=branch, author=author, draft=True)
