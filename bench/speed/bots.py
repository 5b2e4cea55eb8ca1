"""How each bot is started, and how its review is recognized."""

import json
from dataclasses import dataclass
from pathlib import Path

from bench.speed.changes import Edit

FINDING = "An empty input goes wrong here."
_PEER_REVIEW = """\
review:
  estimated_effort_to_review_[1-5]: 2
  relevant_tests: "No"
  key_issues_to_review: {issues}
  security_concerns: "No"
"""


@dataclass(frozen=True)
class Ally:
    home: Path
    name = "Ally"
    health = "/healthz"
    webhook = "/webhook"

    def command(self, port: int) -> list:
        return [self.home / "bin" / "ally", "serve"]

    def variables(self, github, model, port: int) -> dict[str, str]:
        own = {"PORT": str(port), "ALLY_HOST": "127.0.0.1", "ALLY_CONCURRENCY": "50"}
        return github.env | model.env | own

    def script(self, model, wrong: Edit | None = None) -> None:
        """With a `wrong` edit, each pass reads a file before it answers."""
        model.reset()
        if wrong:
            model.finds(wrong.sign, message=FINDING)
            model.calls("read_file", {"path": wrong.path}, None, kind="review", when=_is_first_turn)

    def is_review(self, body: str, pull) -> bool:
        return f"Reviewed head: {pull.head}" in body

    def is_complete(self, pull) -> bool:
        return pull.check("Ally review").conclusion in ("success", "failure")


@dataclass(frozen=True)
class Peer:
    home: Path
    name = "PR-Agent"
    health = "/"
    webhook = "/api/v1/github_webhooks"

    def command(self, port: int) -> list:
        return [
            self.home / "bin" / "gunicorn",
            "--worker-class=uvicorn.workers.UvicornWorker",
            f"--bind=127.0.0.1:{port}",
            "--config=python:pr_agent.servers.gunicorn_config",
            "pr_agent.servers.github_app:app",
        ]

    def offline(self) -> dict[str, str]:
        """These keep it from downloading tables."""
        (tokenizers,) = self.home.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
        return {
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
            "TIKTOKEN_CACHE_DIR": str(tokenizers),
        }

    def variables(self, github, model, port: int) -> dict[str, str]:
        return self.offline() | {
            "GITHUB__DEPLOYMENT_TYPE": "app",
            "GITHUB__BASE_URL": github.api_url,
            "GITHUB__APP_ID": str(github.app.id),
            "GITHUB__PRIVATE_KEY": github.app.private_key,
            "GITHUB__WEBHOOK_SECRET": github.app.webhook_secret,
            "OPENAI__API_BASE": model.env["OPENAI_BASE_URL"],
            "OPENAI__KEY": model.env["OPENAI_API_KEY"],
            # Its best settings: a review and nothing else, of every file, then of each push alone.
            "GITHUB_APP__HANDLE_PUSH_TRIGGER": "true",
            "GITHUB_APP__PR_COMMANDS": json.dumps(["/review"]),
            "GITHUB_APP__PUSH_COMMANDS": json.dumps(["/review -i"]),
            "GITHUB_APP__WEBHOOK_DELIVERY_DEDUPLICATION": "true",
            "GITHUB__API_RETRIES": "3",
            "CONFIG__MAX_MODEL_TOKENS": "200000",
        }

    def script(self, model, wrong: Edit | None = None) -> None:
        """It gives its model no tools."""
        issue = {"issue_header": "Bug", "issue_content": FINDING, "start_line": 1, "end_line": 1}
        issues = [issue | {"relevant_file": wrong.path}] if wrong else []
        model.reset()
        model.raw(_PEER_REVIEW.format(issues=json.dumps(issues)))

    def is_review(self, body: str, pull) -> bool:
        return "PR Reviewer Guide" in body

    def is_complete(self, pull) -> bool:
        return True


Bot = Ally | Peer


def _is_first_turn(asked) -> bool:
    return all(message["role"] != "tool" for message in asked.body["messages"])
