"""Checks recorded traffic against GitHub's descriptions.

exchanges = github.record()
...
assert_conforms(exchanges)
assert_deliveries_conform(github.webhooks.deliveries)
"""

import functools
import re

import graphql
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match

from tests.contract import published


def assert_conforms(exchanges):
    """Each request is one that GitHub documents, and each answer one that it could give."""
    assert exchanges, "nothing was recorded"
    _assert_none(
        f"{exchange.request.method} {exchange.raw_path}: {problem}"
        for exchange in exchanges
        for problem in _exchange_problems(exchange)
    )


def assert_deliveries_conform(deliveries):
    assert deliveries, "nothing was delivered"
    _assert_none(
        f"{delivery.event}.{delivery.action}: {problem}"
        for delivery in deliveries
        for problem in _delivery_problems(delivery)
    )


def _assert_none(problems):
    if distinct := list(dict.fromkeys(problems)):
        raise AssertionError("\n".join(distinct))


def _delivery_problems(delivery):
    description = published.webhooks()
    name = "-".join(filter(None, (delivery.event, delivery.action))).replace("_", "-")
    operation = description["webhooks"][name]["post"]
    sent = {header.lower() for header in delivery.headers}
    for header in operation["parameters"]:
        if header["name"].lower() not in sent:
            yield f"no {header['name']} header"
    schema = _json_schema(operation["requestBody"])
    yield from _schema_problems(Draft202012Validator, description, schema, delivery.payload)


def _exchange_problems(exchange):
    request = exchange.request
    if request.path == "/graphql":
        yield from _graphql_problems(request.body)
    elif found := _find_operation(request.method, exchange.raw_path):
        yield from _request_problems(request, *found)
        if not request.faulted:
            yield from _response_problems(exchange, found[0])
    else:
        yield "GitHub has no such endpoint"


def _graphql_problems(body):
    schema, document = published.graphql_schema(), graphql.parse(body["query"])
    errors = graphql.validate(schema, document)
    if not errors:
        definitions = graphql.get_operation_ast(document).variable_definitions or ()
        coerced = graphql.get_variable_values(schema, definitions, body.get("variables") or {})
        errors = coerced if isinstance(coerced, list) else []
    return [error.message for error in errors]


def _request_problems(request, operation, path_values):
    parameters = {(p["in"], p["name"]): p for p in _parameters(operation)}
    given = {("path", name): value for name, value in path_values.items()}
    given |= {("query", name): value for name, value in request.query.items()}
    for (place, name), text in given.items():
        if parameter := parameters.get((place, name)):
            schema = _resolved(parameter["schema"])
            value = int(text) if schema.get("type") == "integer" and text.isdigit() else text
            yield from _rest_problems(f"{place} {name}", schema, value)
        else:
            yield f"unknown {place} parameter {name}"
    expected = operation.get("requestBody")
    if request.body is None:
        if expected and expected.get("required"):
            yield "the request needs a body"
    elif expected:
        yield from _rest_problems("request", _json_schema(expected), request.body)
    elif request.body:
        yield "the request takes no body"


def _response_problems(exchange, operation):
    """The description lists every success, but only some refusals."""
    status = exchange.request.status
    response = operation["responses"].get(str(status))
    if response is None:
        if status < 300:
            yield f"status {status} is not documented"
    elif exchange.response is not None and (schema := _json_schema(_resolved(response))):
        yield from _rest_problems(f"response {status}", schema, exchange.response)


def _find_operation(method, path):
    # GitHub redirects a renamed repository to its id, a form that the description leaves out.
    path = re.sub(r"^/repositories/\d+", "/repos/owner/repo", path)
    path = re.sub(r"^(/repos/[^/]+/[^/]+/contents)$", r"\1/", path)
    for pattern, names, operation in _operations(method.lower()):
        if match := re.fullmatch(pattern, path):
            return operation, dict(zip(names, match.groups(), strict=True))
    return None


@functools.cache
def _operations(method):
    """Those with the most fixed text come first."""
    paths = published.rest()["paths"]
    found = []
    for template in sorted(paths, key=lambda t: -len(re.sub(r"\{.*?\}", "", t))):
        if operation := paths[template].get(method):
            names = re.findall(r"\{(.*?)\}", template)
            long = {p["name"] for p in _parameters(operation) if p.get("x-multi-segment")}
            groups = {name: "(.*)" if name in long else "([^/]+)" for name in names}
            found.append((re.compile(template.format_map(groups)), names, operation))
    return found


def _parameters(operation):
    return [_resolved(parameter) for parameter in operation.get("parameters", [])]


def _resolved(node):
    if "$ref" not in node:
        return node
    return functools.reduce(dict.get, node["$ref"].split("/")[1:], published.rest())


def _json_schema(message):
    return message.get("content", {}).get("application/json", {}).get("schema")


def _only_known_properties(validator, properties, instance, schema):
    """GitHub ignores a misspelt field, and never sends an invented one."""
    yield from Draft202012Validator.VALIDATORS["properties"](
        validator, properties, instance, schema
    )
    if properties and isinstance(instance, dict) and "additionalProperties" not in schema:
        for name in sorted(instance.keys() - {*properties, *schema.get("required", [])}):
            yield ValidationError(f"unknown field {name!r}")


def _all_as_one(validator, parts, instance, schema):
    """A field that any part knows is known."""
    parts = [_resolved(part) for part in parts]
    if instance is not None:  # look inside the nullable ones
        parts = [part.get("else", part) for part in parts]
    known = {name: True for part in parts for name in part.get("properties", {})}
    for part in parts:
        widened = {**part, "properties": known | part.get("properties", {})}
        yield from validator.descend(instance, widened)


Strict = validators.extend(
    Draft202012Validator, {"properties": _only_known_properties, "allOf": _all_as_one}
)


def _rest_problems(what, schema, value):
    return (f"{what} {p}" for p in _schema_problems(Strict, published.rest(), schema, value))


def _schema_problems(kind, description, schema, value):
    validator = kind({**schema, "components": description["components"]})
    for error in validator.iter_errors(value):
        cause = best_match([error])
        yield f"{cause.json_path}: {cause.message[-200:]}"
