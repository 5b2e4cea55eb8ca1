"""A stateful fake GitHub on loopback: REST, GraphQL, git over HTTP and signed webhooks.

It runs on a thread of its own. Its Python interface is synchronous and thread-safe, and reads
like a person's actions. An action queues its webhooks and returns at once.

    with FakeGitHub(folder) as github:             # or the `github` pytest fixture
        server = start_ally(env=github.env)
        github.webhook_url = server.url + "/webhook"

        repo = github.create_repo("org/widgets", files={"a.py": "x = 1\\n"})
        pr = repo.open_pull(files={"a.py": "x = y\\n"}, title="Use y")
        pr.push({"a.py": "x = 2\\n", "old.py": None})     # None deletes; bytes are allowed
        ask = pr.comment("/ally review", by="maintainer")

        pr.head, pr.reviews[-1].body, pr.review_comments, pr.threads, ask.reactions
        pr.comments_by(github.app.bot), pr.check("Ally review").conclusion

Accounts appear when first named; a login that ends in "[bot]" is a bot. In every repository
"maintainer" is an admin, "author" can write, and anyone else needs `repo.grant`. A repository
is private, and has the App installed without any webhook, unless `create_repo` is told otherwise.
The App has the permissions and events of app.yml; change `github.app.permissions` or
`github.app.events` for more.

    github.fail("POST", r"/reviews$", 502, after_write=True)    # the write lands all the same
    gate = github.gate("POST", r"/reviews$")       # hangs; gate.reached is set; gate.release()
    github.faults.at_random(seed=1, rate=0.05)     # until github.faults.clear()
    github.limits.exhaust(seconds=2)               # the primary rate limit
    github.limits.throttle(seconds=1)              # a secondary one
    github.expire_tokens()
    with github.webhooks.dropped(): ...            # also hold, release, redeliver, settle
    github.requests, github.git_requests, github.webhooks.deliveries

`repo.last_event` is the (name, payload) that a workflow would get, and `github.actions_token(repo)`
its token. `repo.add_pulls(10_000)` is quick. For a burst, raise `github.webhooks.parallel`;
`github.limits.enabled = False` lifts the rate limits.

More actions: repository.py, pull.py, conversation.py and merge_queue.py. The endpoints are in
api/, and tests/contract holds them to GitHub's published descriptions.
"""

from .git import Submodule, Symlink
from .server import FakeGitHub

__all__ = ["FakeGitHub", "Submodule", "Symlink"]
