"""GraphQL: review threads and the merge queue. Each object is a dict of values and resolvers."""

import functools
from pathlib import Path

from .. import shapes
from ..refusal import Refusal, found, require
from .routing import Router

route = Router()
SCHEMA = Path(__file__).with_name("schema.graphql")
ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND"}


@functools.cache
def schema():
    import graphql

    built = graphql.build_schema(SCHEMA.read_text())
    # GitHub sends ids past 32 bits as Int, which the specification forbids.
    built.type_map["PullRequestReviewComment"].fields["databaseId"].type = built.type_map["BigInt"]
    return built


@functools.lru_cache(64)
def _checked(query):
    """The document and its errors. Validating takes far longer than answering."""
    import graphql

    try:
        document = graphql.parse(query)
    except graphql.GraphQLError as error:
        return None, [error]
    return document, graphql.validate(schema(), document)


@route("POST", "/graphql", "metadata:read")
def execute(call):
    import graphql

    require(call.fields, "query")
    root = {
        "repository": functools.partial(_repository, call),
        "resolveReviewThread": functools.partial(_resolve, call, True),
        "unresolveReviewThread": functools.partial(_resolve, call, False),
    }
    variables = call.fields.get("variables")
    document, errors = _checked(call.fields["query"])
    if errors:
        return {"errors": [_error(e) for e in errors]}
    result = graphql.execute_sync(schema(), document, root, variable_values=variables)
    answer = {} if result.data is None else {"data": result.data}
    return answer | ({"errors": [_error(e) for e in result.errors]} if result.errors else {})


def _error(error):
    if not isinstance(cause := error.original_error, Refusal):
        return error.formatted
    return error.formatted | {"type": ERROR_TYPES[cause.status], "message": cause.body["message"]}


def _connection(items, shape):
    def resolve(_, first=None, last=None, after="0"):
        if not 0 < (first or last or 0) <= 100:
            raise ValueError("You must provide a `first` or `last` value of at most 100.")
        start = int(after or 0) if first else max(0, len(items) - last)
        end = start + (first or last)
        return {
            "nodes": [shape(item) for item in items[start:end]],
            "pageInfo": {"hasNextPage": end < len(items), "endCursor": str(min(end, len(items)))},
            "totalCount": len(items),
        }

    return resolve


def _repository(call, _, owner, name):
    repo = call.repo = call.visible_repo(f"{owner}/{name}")

    def pull_request(_, number):
        call.need("pull_requests:read")
        return _pull(call, call.pull(number))

    def merge_queue(_, branch=None):
        call.need("merge_queues:read")
        groups = repo.merge_queues.get(branch or repo.default_branch)
        if groups is None:
            return None
        return {"entries": _connection(list(enumerate(groups, 1)), lambda e: _entry(call, *e))}

    return {
        "pullRequest": pull_request,
        "mergeQueue": merge_queue,
        "mergeCommitAllowed": "merge" in repo.merge_methods,
        "squashMergeAllowed": "squash" in repo.merge_methods,
        "rebaseMergeAllowed": "rebase" in repo.merge_methods,
    }


def _entry(call, position, group):
    return {
        "position": position,
        "baseCommit": {"oid": group.base_sha},
        "headCommit": {"oid": group.head},
        "pullRequest": _pull(call, group.pull),
    }


def _pull(call, pull):
    return {
        "id": f"PR_{pull.id}",
        "number": pull.number,
        "baseRefName": pull.base,
        "headRefOid": pull.head,
        "reviewThreads": _connection(pull.threads, lambda thread: _thread(call, thread)),
        "comments": _connection(pull.comments, lambda comment: _comment(call, comment)),
        "reviews": _connection(pull.reviews, lambda review: _comment(call, review)),
    }


def _thread(call, thread):
    return {
        "id": _thread_id(thread),
        "isOutdated": thread.outdated,
        "isResolved": thread.resolved,
        "resolvedBy": thread.resolved_by and {"login": thread.resolved_by.login},
        "path": thread.path,
        "line": thread.line,
        "originalLine": thread.original_line,
        "viewerCanResolve": call.token.allows("contents", "write"),
        "comments": _connection(thread.comments, lambda comment: _comment(call, comment)),
    }


def _thread_id(thread):
    return f"PRRT_{thread.comments[0].id}"


def _comment(call, comment):
    """Unlike REST, GraphQL names a bot without "[bot]"."""
    return {
        "id": f"PRRC_{comment.id}",
        "databaseId": comment.id,
        "fullDatabaseId": str(comment.id),
        "author": {"__typename": comment.user.type, "login": comment.author.removesuffix("[bot]")},
        "body": comment.body,
        "publishedAt": shapes.timestamp(comment.created_at),
        "viewerDidAuthor": comment.user is call.user,
    }


def _resolve(call, resolved, _, input):
    kind, _, number = input["threadId"].partition("_")
    number = int(number) if kind == "PRRT" and number.isdigit() else None
    holders = (repo for repo in call.github.repos.values() if number in repo.writings)
    call.repo = call.visible_repo(found(next(holders, None)).full_name)
    call.need("contents:write")
    thread = call.repo.writings[number].thread
    if resolved:
        thread.resolve(by=call.user)
    else:
        thread.resolved_by = None
    return {"clientMutationId": input.get("clientMutationId"), "thread": _thread(call, thread)}
