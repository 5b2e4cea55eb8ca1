"""What a request would have the provider do, out of reach of the confinement and the meter."""

from collections.abc import Iterator

from reviewers.lenses.native.programs import Json

# These reach other servers, or what the provider has stored for the key's account.
_FIELDS = (
    *("mcp_servers", "container", "web_search_options"),
    *("background", "conversation", "previous_response_id", "prompt"),
)
_REFERENCES = ("url", "image_url", "file_url", "file_id")
# Any other kind of tool, including one that is yet to be invented, is taken to be the provider's.
_LOCAL_TOOLS = (None, "function", "custom", "namespace", "local_shell", "apply_patch")
# Schemas and a call's arguments may use any key, and the provider does not act on them.
_OPAQUE = ("parameters", "input_schema", "schema", "input")


def hosted_feature(body: Json) -> str | None:
    """The name of the first one that it asks for."""
    fields = (name for name in _FIELDS if body.get(name))
    return next(fields, None) or next(_within([body, body.get("input")]), None)


def _within(node: object) -> Iterator[str]:
    """Tools can also be declared inside a namespace, or by an item of the conversation."""
    if isinstance(node, list):
        for item in node:
            yield from _within(item)
    elif isinstance(node, dict):
        tools = node.get("tools") or ()
        for tool in tools if isinstance(tools, list | tuple) else [tools]:
            if isinstance(tool, dict) and not _runs_here(tool):
                yield str(tool["type"])
        for name in _REFERENCES:
            if node.get(name) and not str(node[name]).startswith("data:"):
                yield name
        yield from _within([value for name, value in node.items() if name not in _OPAQUE])


def _runs_here(tool: Json) -> bool:
    if tool.get("type") == "tool_search":
        return tool.get("execution") == "client"
    return tool.get("type") in _LOCAL_TOOLS
