"""Tells tests, documentation and source apart in a change."""

from collections.abc import Mapping

from app.features.description.pull import Facts
from reviewers.types.settings import matches

_MORE_TESTS = ("*_unittest.*", "*.cy.*", "*Spec.*", "*IT.java", "*.feature", "*.bats", "*.t")
_DOCS = (
    *("[Dd]oc/", "[Dd]ocs/", "[Dd]ocumentation/", "man/", "website/", "wiki/", "guides/"),
    *("*.md", "*.mdx", "*.markdown", "*.rst", "*.adoc", "*.rdoc", "*.pod", "*.Rd", "*.[1-8]"),
    *("README*", "CHANGELOG*", "CHANGES*", "NEWS*", "openapi.*", "swagger.*"),
)
_SOURCE = (
    ".py .js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .go .rs .java .kt .scala .rb .php .cs "
    ".fs .c .h .cc .cpp .cxx .hpp .m .mm .swift .dart .ex .exs .erl .hs .clj .lua .pl .pm .jl .zig"
)
_SOURCE_SUFFIXES = tuple(_SOURCE.split())
_NOT_PRODUCT = ("examples/", "/.github/", "*.config.*", "*.d.ts", "/setup.py", "/vendor/")
_INLINE_TESTS = "#[cfg(test)]"
_MAX_OPENED = 10


def is_documentation(path: str) -> bool:
    return matches(_DOCS, path)


def is_source(path: str) -> bool:
    excluded = _is_test(path) or matches((*_DOCS, *_NOT_PRODUCT), path)
    return path.endswith(_SOURCE_SUFFIXES) and not excluded


def _is_test(path: str) -> bool:
    # The analyzers' package is slow to load, and most descriptions claim nothing of tests.
    from reviewers.analyzers.paths import is_test

    return is_test(path) or matches(_MORE_TESTS, path)


async def changes_a_test(changed: Mapping[str, bool], facts: Facts) -> bool:
    if any(map(_is_test, changed)):
        return True
    # Rust keeps unit tests at the foot of the source file. Past a few files, assume the best.
    rust = [path for path, remains in changed.items() if remains and path.endswith(".rs")]
    if len(rust) > _MAX_OPENED:
        return True
    for path in rust:
        before, after = await facts.versions(path)
        if before.partition(_INLINE_TESTS)[2] != after.partition(_INLINE_TESTS)[2]:
            return True
    return False
