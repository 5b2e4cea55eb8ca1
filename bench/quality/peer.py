"""PR-Agent's `/review` of the current repository's branch against `main`. Run by its own Python.

Arguments: the title, and the file for the result. Its local provider gives the model the commit
messages as the description.
"""

import asyncio
import json
import sys
from pathlib import Path

from pr_agent import git_providers
from pr_agent.algo.run_details import get_run_details
from pr_agent.git_providers.local_git_provider import LocalGitProvider
from pr_agent.tools.pr_reviewer import PRReviewer


class Provider(LocalGitProvider):
    def _prepare_repo(self) -> None:
        """It reads only commits, so no working tree is needed."""

    def get_pr_title(self) -> str:
        return sys.argv[1]

    def publish_structured_review(self, review: dict) -> None:
        run = get_run_details()
        usage = {
            "requests": run.num_ai_calls,
            "input_tokens": run.prompt_tokens,
            "output_tokens": run.completion_tokens,
        }
        Path(sys.argv[2]).write_text(json.dumps(review | {"usage": usage}, default=str))


if __name__ == "__main__":
    git_providers._GIT_PROVIDERS["local"] = Provider
    asyncio.run(PRReviewer("main").run())
