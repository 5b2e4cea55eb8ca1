"""Why a review could not read everything, by stable code."""

from typing import Literal

from reviewers.types.values import Value

Code = Literal[
    "ANALYSIS_LIMIT",
    "ANALYZER_FAILED",
    "AWAITING_MAINTAINER",
    "CANCELLED",
    "CAP_INSTALLATION",
    "CAP_PULL_REQUEST",
    "CAP_REVIEW",
    "CHANGE_TOO_LARGE",
    "CONFIG_INVALID",
    "FILE_MOVED",
    "FILE_TOO_LARGE",
    "FINDING_UNPLACED",
    "GATE_TIMEOUT",
    "GIT_FAILED",
    "GITHUB_FAILED",
    "INTERNAL_ERROR",
    "MODEL_BAD_OUTPUT",
    "MODEL_DECLINED",
    "MODEL_OUTPUT_LIMIT",
    "MODEL_REFUSED",
    "MODEL_UNAVAILABLE",
    "MODEL_VANISHED",
    "NO_MERGE_BASE",
    "STALLED",
    "STORAGE_FAILED",
    "VERIFICATION_FAILED",
    "WORKER_LOST",
]

# Trying again later, with nothing changed, may fix these.
TRANSIENT: frozenset[Code] = frozenset(
    {
        "ANALYZER_FAILED",
        "GATE_TIMEOUT",
        "GIT_FAILED",
        "GITHUB_FAILED",
        "MODEL_BAD_OUTPUT",
        "MODEL_UNAVAILABLE",
        "STALLED",
        "STORAGE_FAILED",
        "VERIFICATION_FAILED",
    }
)


class Problem(Value):
    code: Code
    detail: str = ""
    """The particulars, fit to publish. `templates/problems.md` has each code's cause and fix."""

    @property
    def transient(self) -> bool:
        return self.code in TRANSIENT


class ReviewError(Exception):
    """The work cannot go on."""

    def __init__(self, code: Code, detail: str = "") -> None:
        super().__init__(f"{code}: {detail}" if detail else code)
        self.problem = Problem(code=code, detail=detail)
