"""Which changed files a review must read."""

from dataclasses import dataclass

from reviewers.change import Change, FileChange
from reviewers.git.content import ASSET_SUFFIXES, suffix
from reviewers.report import Skipped, SkipReason
from reviewers.settings import ReviewRules, matches

MAX_CONFIGURATION_BYTES = 200 * 1024
_MINIFIED_LINE = 500

_LOCKFILES = (
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "bun.lockb", "*.lock"),
    *("go.sum", "go.work.sum", "packages.lock.json", "Package.resolved", "*.lockfile"),
    *(".terraform.lock.hcl", "pylock.toml", "pylock.*.toml", "conda-lock.yml"),
)
# Deeper down, a folder called vendor is as often an application's own pages about its vendors.
_VENDORED = (
    *("/vendor/", "**/vendor/*.*/", "**/vendor/bundle/", "_vendor/", "vendored/", "/Pods/"),
    *("node_modules/", "bower_components/", "third_party/", "third-party/", "site-packages/"),
    *("**/.yarn/releases/", "**/.yarn/plugins/", "**/.yarn/sdks/", "**/.yarn/cache/"),
)
_BUNDLES = (
    *("*.min.js", "*.min.mjs", "*.min.css", "*.bundle.js", "*.js.map", "*.mjs.map", "*.css.map"),
    *("**/dist/**/*.js", "**/dist/**/*.mjs", "**/dist/**/*.cjs", "**/dist/**/*.css", ".pnp.*js"),
)
_GENERATORS_NAMES = (
    *("*_pb2.py", "*_pb2.pyi", "*_pb2_grpc.py", "*.pb.*", "*_pb.*", "*.g.dart", "*.freezed.dart"),
    *("*.g.cs", "*.[Dd]esigner.cs", "*.gen.*", "*_gen.*", "*.generated.*", "*_generated.*"),
    *("zz_generated*", "generated/", "__generated__/", "gen/"),
)
# These run code, so no size or header excuses them.
_CONFIGURATION = (
    *("/.github/workflows/", ".gitlab-ci.yml", "package.json", "composer.json", "pom.xml"),
    *("*compose*.yml", "*compose*.yaml"),
)
_DATA_SUFFIXES = frozenset({".csv", ".tsv", ".jsonl", ".ndjson", ".geojson", ".har", ".snap"})
_DATA_WHEN_LARGE = frozenset({".json", ".yaml", ".yml", ".xml", ".txt", ".log", ".po", ".dat"})


@dataclass(frozen=True, slots=True)
class Scope:
    files: tuple[FileChange, ...]
    """To be read. A deletion or a pure rename may have no hunks."""
    skipped: tuple[Skipped, ...]
    oversized: tuple[str, ...]
    """Paths of source that is too large to read, which makes the review incomplete."""


def scope(change: Change, rules: ReviewRules) -> Scope:
    files, skipped, oversized = [], [], []
    for file in change.files:
        if reason := _skip_reason(file, rules):
            skipped.append(Skipped(path=file.path, reason=reason))
        elif file.content == "oversized" and file.new_blob not in (None, file.old_blob):
            oversized.append(file.path)
        else:
            files.append(file)
    return Scope(tuple(files), tuple(skipped), tuple(oversized))


def is_ignored(rules: ReviewRules, path: str) -> bool:
    return matches(rules.ignore, path)


def enters_scope(file: FileChange, rules: ReviewRules) -> bool:
    """Whether a rename makes source of a file that its old name kept out of review."""
    # A pure rename has no lines by which to tell that a bundle is minified.
    unbundled = matches(_BUNDLES, file.old_path) and not matches(_BUNDLES, file.path)
    was_out = unbundled or _reason_at(file.old_path, file, rules) is not None
    return was_out and _reason_at(file.path, file, rules) is None


def _skip_reason(file: FileChange, rules: ReviewRules) -> SkipReason | None:
    reason = _reason_at(file.path, file, rules)
    # Moving a file does not take it out of review.
    if reason and file.old_path != file.path and not _reason_at(file.old_path, file, rules):
        return None
    return reason


def _reason_at(path: str, file: FileChange, rules: ReviewRules) -> SkipReason | None:
    if is_ignored(rules, path):
        return "ignored"
    if file.content in ("symlink", "submodule", "binary"):
        return file.content
    if matches(_LOCKFILES, path):
        return "lockfile"
    if matches(_VENDORED, path):
        return "vendored"
    if suffix(path) in ASSET_SUFFIXES:
        return "binary"
    if matches(_CONFIGURATION, path):
        return None
    if _is_generated(path, file):
        return "generated"
    return "data" if _is_data(path, file) else None


def _is_generated(path: str, file: FileChange) -> bool:
    """A header counts once the base has it; on a new file, only beside a generator's name."""
    if file.was_generated and (file.is_generated or file.status == "deleted"):
        return True
    if file.status == "added" and file.is_generated and matches(_GENERATORS_NAMES, path):
        return True
    return matches(_BUNDLES, path) and (
        file.is_generated
        or max(file.old_size, file.new_size) > MAX_CONFIGURATION_BYTES
        or any(len(line) > _MINIFIED_LINE for line in _shown(file))
    )


def _is_data(path: str, file: FileChange) -> bool:
    if suffix(path) == ".svg":
        return not any("<script" in line.lower() for line in _shown(file))
    # The size at the base decides, so that padding a file does not turn it into data.
    size = file.new_size if file.status == "added" else file.old_size
    large = size > MAX_CONFIGURATION_BYTES
    return suffix(path) in _DATA_SUFFIXES or (large and suffix(path) in _DATA_WHEN_LARGE)


def _shown(file: FileChange) -> list[str]:
    return [line.text for hunk in file.hunks for line in hunk.lines]
