"""Which changed files a review must read."""

from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import basename, dirname

from reviewers.git.content import (
    ASSET_SUFFIXES,
    SOURCE_SUFFIXES,
    has_source_name,
    is_minified,
    suffix,
)
from reviewers.types.change import Attributes, Change, FileChange
from reviewers.types.report import Skipped, SkipReason
from reviewers.types.settings import ReviewRules, matches

MAX_CONFIGURATION_BYTES = 200 * 1024

_KNOWN_LOCKFILES = (
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"),
    *("bun.lockb", "deno.lock", "go.sum", "go.work.sum", "Cargo.lock", "composer.lock"),
    *("Gemfile.lock", "Podfile.lock", "Package.resolved", "packages.lock.json", "mix.lock"),
    *("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml", "pylock.*.toml"),
    *("conda-lock.yml", "pubspec.lock", "gradle.lockfile", ".terraform.lock.hcl"),
)
_LOCKFILES = (*_KNOWN_LOCKFILES, "*.lock", "*.lockfile")
_MANIFESTS = (
    *("package.json", "bower.json", "deno.json", "go.mod", "go.work", "Cargo.toml"),
    *("composer.json", "Gemfile", "*.gemspec", "Podfile", "Package.swift", "mix.exs", "Pipfile"),
    *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "pubspec.yaml", "pom.xml"),
    *("build.gradle", "build.gradle.kts", "*.csproj", "vcpkg.json", "conanfile.*", "MODULE.bazel"),
)
# Deeper down, a folder called vendor is as often an application's own pages about its vendors.
_VENDORED = (
    *("/vendor/", "**/vendor/*.*/", "**/vendor/bundle/", "_vendor/", "vendored/", "/Pods/"),
    *("node_modules/", "bower_components/", "third_party/", "third-party/", "site-packages/"),
    *("**/.yarn/releases/", "**/.yarn/plugins/", "**/.yarn/sdks/", "**/.yarn/cache/"),
)
_BUNDLES = (
    *("*.min.js", "*.min.mjs", "*.min.css", "*.bundle.js", ".pnp.*js"),
    *("**/dist/**/*.js", "**/dist/**/*.mjs", "**/dist/**/*.cjs", "**/dist/**/*.css"),
)
_SOURCE_MAPS = ("*.js.map", "*.mjs.map", "*.css.map")
# No folder is here, since a file in one could have a name that runs by itself: `gen/conftest.py`.
_GENERATORS_NAMES = (
    *("*_pb2.py", "*_pb2.pyi", "*_pb2_grpc.py", "*.pb.*", "*_pb.*", "*.g.dart", "*.freezed.dart"),
    *("*.g.cs", "*.[Dd]esigner.cs", "*.gen.*", "*_gen.*", "*.generated.*", "*_generated.*"),
    *("zz_generated*.*", "**/__generated__/*.graphql.*"),
    *("!test_*.py", "!*_test.*", "!*.test.*", "!*.spec.*"),
)
# These hold the repository's secrets, or decide what later reviews read.
_ALWAYS_READ = ("/.github/workflows/", "/.github/ally/", "/.github/ally.y*ml", ".gitattributes")
# These run code, so no size or header takes them out of scope.
_CONFIGURATION = (
    *_MANIFESTS,
    *(".gitlab-ci.yml", "*compose*.yml", "*compose*.yaml", "action.yml", "action.yaml"),
    *("CMakeLists.txt", "*constraints*.txt", "**/requirements/*.txt", "*config*.json"),
    *(".*.json", "**/.*/**/*.json"),
)
_DATA_SUFFIXES = frozenset(
    {".csv", ".tsv", ".jsonl", ".ndjson", ".geojson", ".har", ".snap", ".svg"}
)
_DATA_WHEN_LARGE = frozenset({".json", ".txt", ".log", ".po", ".dat"})
# A new file of these kinds is as likely a deployment or a build, and can be padded.
_DATA_WHEN_LARGE_AT_BASE = _DATA_WHEN_LARGE | {".yaml", ".yml", ".xml"}


@dataclass(frozen=True, slots=True)
class Scope:
    files: tuple[FileChange, ...]
    """To be read. A deletion or a pure rename may have no hunks."""
    skipped: tuple[Skipped, ...]
    oversized: tuple[str, ...]
    """Paths of source that is too large or in Git LFS, which makes the review incomplete."""
    moved: tuple[str, ...] = ()
    """Paths where merging would put an edit under stricter rules. Also makes it incomplete."""


def scope(change: Change, rules: ReviewRules) -> Scope:
    classifier = Classifier(change, rules)
    files, skipped, oversized = [], [], []
    for file in change.files:
        if reason := classifier.skip_reason(file):
            skipped.append(Skipped(path=file.path, reason=reason))
        elif file.content == "oversized" and file.new_blob not in (None, file.old_blob):
            oversized.append(file.path)
        else:
            files.append(file)
    moved = (
        change.moved[it.path] for it in change.files if classifier.merges_into_stricter_path(it)
    )
    return Scope(tuple(files), tuple(skipped), tuple(oversized), tuple(moved))


def is_ignored(rules: ReviewRules, path: str) -> bool:
    return matches(rules.ignore, path)


def is_lockfile(path: str) -> bool:
    return matches(_LOCKFILES, path)


def is_manifest(path: str) -> bool:
    return _has_name(_MANIFESTS, path)


@dataclass(frozen=True)
class Classifier:
    change: Change
    rules: ReviewRules

    def skip_reason(self, file: FileChange) -> SkipReason | None:
        """A file is skipped only if it would be under each of its names, old and linked too."""
        if is_ignored(self.rules, file.path):
            return "ignored"
        if file.old_link or file.new_link or file.enters_scope:
            return None
        names = (file.path, file.old_path, *self.change.aliases.get(file.path, ()))
        reasons = [self._reason_at(name, file) for name in dict.fromkeys(names)]
        return reasons[0] if all(reasons) else None

    def enters_scope(self, file: FileChange) -> bool:
        """Whether a rename moves a file from a path that was skipped, or reviewed less strictly."""
        if file.status != "renamed" or file.new_link or self._reason_at(file.path, file):
            return False
        old, new = file.old_path, file.path
        # What went unread under the old name may not look that way now.
        left = any(matches(it, old) and not matches(it, new) for it in (_BUNDLES, _VENDORED))
        return left or self._is_stricter(new, old) or self._reason_at(old, file) is not None

    def merges_into_stricter_path(self, file: FileChange) -> bool:
        """Whether the base branch has renamed it to a path that is reviewed more strictly."""
        there = self.change.moved.get(file.path)
        if there is None:
            return False
        is_source = file.content == "binary" and suffix(there) in SOURCE_SUFFIXES
        if self._reason_at(there, replace(file, content="text") if is_source else file):
            return False
        return self._is_stricter(there, file.path) or self.skip_reason(file) is not None

    def may_differ(self, path: str, alias: str) -> bool:
        """By names alone: whether a file may be judged otherwise under the alias."""
        by_folder = (_VENDORED, _BUNDLES, _GENERATORS_NAMES, _ALWAYS_READ, _CONFIGURATION)
        return not is_ignored(self.rules, path) and (
            basename(path) != basename(alias)
            or self.change.attributes.get(path) != self.change.attributes.get(alias)
            or any(matches(globs, path) != matches(globs, alias) for globs in by_folder)
        )

    def enters_by_link(self, alone: FileChange, linked: FileChange) -> bool:
        """Takes one whole file, as read under its own name and under its aliases too."""
        was_out = matches(_VENDORED, alone.path) or self._reason_at(alone.path, alone)
        return bool(was_out) and self.skip_reason(linked) is None

    def _is_stricter(self, path: str, other: str) -> bool:
        return self.rules.for_path(path).is_stricter_than(self.rules.for_path(other))

    def _reason_at(self, path: str, file: FileChange) -> SkipReason | None:
        if is_ignored(self.rules, path):
            return "ignored"
        if file.content == "binary":
            return "binary"
        if matches(_ALWAYS_READ, path):
            return None
        attributes = self.change.attributes.get(path, Attributes())
        if is_lockfile(path) and attributes.generated is not False and not file.is_script:
            return "lockfile"
        if attributes.generated:
            return "generated"
        vendored = attributes.vendored is None and matches(_VENDORED, path)
        if attributes.vendored or (vendored and self._follows_a_manifest(path)):
            return "vendored"
        if suffix(path) in ASSET_SUFFIXES and file.is_asset and not file.is_script:
            return "binary"
        if matches(_CONFIGURATION, path):
            return None
        if attributes.generated is None and not vendored and _is_generated(path, file):
            return "generated"
        if _is_data(path, file):
            return "data"
        # Only if the base's side is not text either, so that a change cannot hide source there.
        return "lfs" if file.in_lfs and file.is_asset and not has_source_name(path) else None

    def _follows_a_manifest(self, path: str) -> bool:
        return any(not folder or path.startswith(f"{folder}/") for folder in self._updated_folders)

    @cached_property
    def _updated_folders(self) -> set[str]:
        """Where a manifest or a lockfile changed. One inside vendored code explains nothing."""
        return {
            dirname(file.path)
            for file in self.change.files
            if _has_name((*_MANIFESTS, *_KNOWN_LOCKFILES), file.path)
            and not matches(_VENDORED, file.path)
            and _changes_content(file)
        }


def _has_name(globs: tuple[str, ...], path: str) -> bool:
    return matches(globs, basename(path))


def _changes_content(file: FileChange) -> bool:
    if file.content != "text":
        return file.old_blob != file.new_blob
    return "".join(_side(file, "-").split()) != "".join(_side(file, "+").split())


def _is_generated(path: str, file: FileChange) -> bool:
    """A header counts once the base has it; under a new name, only if that is a generator's."""
    if file.was_generated and file.status == "deleted":
        return True
    if file.is_generated and (file.was_generated or file.status == "added"):
        same_name = file.was_generated and basename(path) == basename(file.old_path)
        if same_name or matches(_GENERATORS_NAMES, path):
            return True
    if matches(_SOURCE_MAPS, path):
        return not file.is_script
    return matches(_BUNDLES, path) and _is_bundle(file)


def _is_bundle(file: FileChange) -> bool:
    """Both sides must be, so that padding a file does not make it one."""
    if file.old_size > MAX_CONFIGURATION_BYTES:
        return True
    if file.status == "deleted":
        return file.was_minified
    now = is_minified(_side(file, "+")) if file.hunks else file.is_minified
    return now and (file.was_minified or file.status == "added")


def _is_data(path: str, file: FileChange) -> bool:
    if file.is_script:
        return False
    # The size at the base decides, so that padding a file does not turn it into data.
    if file.status == "added":
        size, kinds = file.new_size, _DATA_WHEN_LARGE
    else:
        size, kinds = file.old_size, _DATA_WHEN_LARGE_AT_BASE
    large = size > MAX_CONFIGURATION_BYTES
    return suffix(path) in _DATA_SUFFIXES or (large and suffix(path) in kinds)


def _side(file: FileChange, mark: str) -> str:
    """The lines that the hunks show of the base ("-") or of the head ("+")."""
    return "\n".join(it.text for hunk in file.hunks for it in hunk.lines if it.mark in (mark, " "))
