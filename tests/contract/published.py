"""GitHub's REST, webhook and GraphQL descriptions, fetched with npm once into .cache/."""

import functools
import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import graphql
import pytest
from filelock import FileLock

CACHE = Path(__file__).parents[2] / ".cache" / "octokit"


def _fetch(package, member):
    path = CACHE / f"{package}{Path(member).suffix}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            _download(package, member, path)
    return path.read_text(encoding="utf-8")


def _download(package, member, path):
    if not shutil.which("npm"):
        pytest.skip("npm is missing, and is needed to fetch GitHub's API descriptions")
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        command = ["npm", "pack", "--loglevel=error", "--ignore-scripts", f"@octokit/{package}"]
        subprocess.run(command, cwd=folder, check=True)
        with tarfile.open(next(Path(folder).glob("*.tgz")), "r|gz") as archive:
            entry = next(entry for entry in archive if entry.name == f"package/{member}")
            draft = Path(folder, "draft")
            draft.write_bytes(archive.extractfile(entry).read())
        draft.replace(path)


def _nullable(schema):
    """OpenAPI 3.0's `nullable`, in JSON Schema's terms."""
    if schema.get("nullable") is True:
        del schema["nullable"]
        return {"if": {"type": "null"}, "else": schema}
    return schema


@functools.cache
def rest():
    text = _fetch("openapi@24.0.0", "generated/api.github.com.json")
    description = json.loads(text, object_hook=_nullable)
    # A slip in the description: it asks an account to be a user and an enterprise at once.
    account = description["components"]["schemas"]["installation"]["properties"]["account"]["else"]
    account["anyOf"] = account.pop("allOf")
    # And an outdated comment's line is null, as the webhook description has it.
    comment = description["components"]["schemas"]["pull-request-review-comment"]
    comment["properties"]["line"]["type"] = ["integer", "null"]
    return description


@functools.cache
def webhooks():
    description = json.loads(_fetch("openapi-webhooks@12.1.0", "generated/api.github.com.json"))
    # Another slip: this one list of the events that an App can subscribe to predates merge queues.
    suite = description["components"]["schemas"]["webhook-check-suite-rerequested"]["properties"]
    app = suite["check_suite"]["properties"]["app"]
    app["properties"]["events"]["items"]["enum"].append("merge_group")
    return description


@functools.cache
def graphql_schema():
    text = _fetch("graphql-schema@16.0.0", "schema.graphql")
    return graphql.build_schema(text, assume_valid=True, no_location=True)
