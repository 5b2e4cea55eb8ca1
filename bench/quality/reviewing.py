"""Has Ally or PR-Agent review a rebuilt case."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from bench.quality.cases import Unavailable
from bench.quality.rebuilding import Rebuilt
from bench.quality.records import Comment, Review
from bench.speed.bots import Peer
from reviewers.markdown import render_report
from reviewers.types.report import Report, Usage

_LITELLM_PROVIDERS = {
    "openai": "openai",
    "openai-chat": "openai",
    "openai-responses": "openai",
    "anthropic": "anthropic",
    "google": "gemini",
}
_INNERMOST_FOLD = re.compile(r"<details>(?:(?!<details>).)*?</details>", re.DOTALL)


def by_ally(rebuilt: Rebuilt) -> Review:
    command = [Path(sys.executable).with_name("ally"), "review", "--format=json"]
    command += [f"--base={rebuilt.base}", f"--head={rebuilt.head}", f"--title={rebuilt.title}"]
    done = subprocess.run(command, cwd=rebuilt.folder, capture_output=True, text=True)
    if not done.stdout:
        raise Unavailable(f"ally review gave no report: {done.stderr.strip()}")
    original = json.loads(done.stdout)
    report = Report.model_validate(original)
    unfolded = _letters(_without_folds(render_report(report)))
    findings = [
        Comment(
            places=[f"{place.path}:{place.line}" for place in (finding, *finding.also_at)],
            text=finding.message,
            blocking=finding.blocking,
            folded=_letters(finding.message)[:60] not in unfolded,
        )
        for finding in report.findings
    ]
    verdict = "incomplete" if report.problems else report.verdict
    return Review(
        model=report.model,
        verdict=verdict,
        findings=findings,
        usage=report.usage,
        original=original,
    )


def _without_folds(markdown: str) -> str:
    while (shorter := _INNERMOST_FOLD.sub("", markdown)) != markdown:
        markdown = shorter
    return markdown


def _letters(text: str) -> str:
    """What rendering leaves as it is."""
    return re.sub(r"&#?\w+;|[\W_]", "", text)


def by_peer(rebuilt: Rebuilt, home: Path) -> Review:
    model = os.environ.get("ALLY_MODEL", "")
    result = rebuilt.folder / ".git" / "review.json"
    script = Path(__file__).with_name("peer.py")
    done = subprocess.run(
        [home / "bin" / "python", "-I", script, rebuilt.title, result],
        cwd=rebuilt.folder,
        env=os.environ | Peer(home).offline() | _peer_settings(model),
        capture_output=True,
        text=True,
    )
    if done.returncode or not result.exists():
        raise Unavailable(f"PR-Agent gave no review: {(done.stdout + done.stderr).strip()[-500:]}")
    original = json.loads(result.read_bytes())
    usage = Usage(**original.pop("usage"), cost=None)
    findings = peer_findings(original["review"])
    return Review(model=model, verdict=None, findings=findings, usage=usage, original=original)


def peer_findings(review: dict) -> list[Comment]:
    """Without their headings, such as "Possible Bug", by which the judge would know the author."""
    issues = review.get("key_issues_to_review")
    findings = [
        Comment(
            places=[f"{str(issue.get('relevant_file')).strip()}:{issue.get('start_line')}".strip()],
            text=str(issue.get("issue_content")).strip(),
        )
        for issue in (issues if isinstance(issues, list) else ())
    ]
    concern = str(review.get("security_concerns") or "no").strip()
    if concern.lower().rstrip(".") not in ("no", "none", "false"):
        findings.append(Comment(places=[], text=concern))
    return findings


def _peer_settings(model: str) -> dict[str, str]:
    provider, _, name = model.partition(":")
    if provider not in _LITELLM_PROVIDERS:
        raise Unavailable(f"PR-Agent needs an ALLY_MODEL of {', '.join(_LITELLM_PROVIDERS)}")
    settings = {
        "OPENAI__API_BASE": os.environ.get("OPENAI_BASE_URL"),
        "OPENAI__KEY": os.environ.get("OPENAI_API_KEY"),
        "ANTHROPIC__KEY": os.environ.get("ANTHROPIC_API_KEY"),
        "GOOGLE_AI_STUDIO__GEMINI_API_KEY": os.environ.get("GOOGLE_API_KEY"),
        "CONFIG__MODEL": f"{_LITELLM_PROVIDERS[provider]}/{name}",
        "CONFIG__FALLBACK_MODELS": "[]",
        "CONFIG__MAX_MODEL_TOKENS": "200000",
        "CONFIG__CUSTOM_MODEL_MAX_TOKENS": "200000",
        "CONFIG__AI_TIMEOUT": "7200",
        "CONFIG__GIT_PROVIDER": "local",
        "CONFIG__PUBLISH_OUTPUT": "false",
        "CONFIG__PROPAGATE_TOOL_ERRORS": "true",
    }
    return {name: value for name, value in settings.items() if value}
