"""A scripted reply as each provider streams it, and each provider's request as one shape."""

import json
from dataclasses import dataclass, field


@dataclass
class Said:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments as text."""
    cut_off: bool = False
    refused: bool = False
    """The text is the reason."""
    reasoning: int = 0
    """Tokens that count as output, and are not shown."""


def wire_of(path):
    if path.endswith("/messages"):
        return "anthropic"
    if path.endswith("/responses"):
        return "responses"
    return "google" if "generatecontent" in path.lower() else "chat"


def words(node):
    """All the text of a conversation, in order."""
    if isinstance(node, str):
        return [node]
    if isinstance(node, dict):
        framing = ("role", "type", "id", "call_id", "tool_call_id", "tool_use_id", "cache_control")
        node = [value for key, value in node.items() if key not in framing]
    return [text for each in node for text in words(each)] if isinstance(node, list) else []


def conversation(body):
    keys = ("system", "instructions", "systemInstruction", "messages", "input", "contents")
    return "\n".join(words([body.get(key) for key in keys]))


def schemas(body):
    keys = ("tools", "response_format", "output_config", "text", "generationConfig")
    return "".join(json.dumps(body[key], separators=(",", ":")) for key in keys if key in body)


def tool_names(body):
    tools = [each for t in body.get("tools", ()) for each in t.get("functionDeclarations", [t])]
    return [tool.get("function", tool)["name"] for tool in tools]


def _event(data, named=False):
    return (f"event: {data['type']}\n" if named else "") + f"data: {json.dumps(data)}\n\n"


def _chunk(delta, finish=None):
    return _chat(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])


def _chat(**fields):
    return {"id": "r", "object": "chat.completion.chunk", "created": 1, "model": "stub"} | fields


def _chat_usage(sent, got):
    return {"prompt_tokens": sent, "completion_tokens": got, "total_tokens": sent + got}


KEEPALIVE = ": keepalive\n\n" + _event(_chunk({})) + _event(_chunk({"content": ""}))


def chat_delta(**delta):
    return _event(_chunk(delta))


_SUMMARY = {"item_id": "rs_0", "output_index": 0, "summary_index": 0, "delta": "hm "}
THOUGHTS = {
    "chat": chat_delta(reasoning_content="hm "),
    "responses": _event({"type": "response.reasoning_summary_text.delta"} | _SUMMARY, named=True),
}


def chat_whole(said, sent, got):
    message = {"role": "assistant", "content": said.text}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return _chat(object="chat.completion", choices=[choice], usage=_chat_usage(sent, got))


def chat(said, sent, got):
    calls = [
        {"index": n, "id": f"t{n}", "type": "function", "function": {"name": name, "arguments": a}}
        for n, (name, a) in enumerate(said.calls)
    ]
    delta = {"role": "assistant"} | ({"tool_calls": calls} if calls else {"content": said.text})
    if said.refused:
        delta = {"role": "assistant", "refusal": said.text}
    finish = "length" if said.cut_off else "tool_calls" if calls else "stop"
    events = [_chunk(delta, finish), _chat(choices=[], usage=_chat_usage(sent, got))]
    return "".join(map(_event, events)) + "data: [DONE]\n\n"


def anthropic(said, sent, got):
    usage = {"input_tokens": sent, "output_tokens": 0}
    message = {"id": "r", "type": "message", "role": "assistant", "model": "stub", "content": []}
    events = [{"type": "message_start", "message": message | {"usage": usage}}, {"type": "ping"}]
    blocks = [
        (
            {"type": "tool_use", "id": f"toolu_{n}", "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": arguments},
        )
        for n, (name, arguments) in enumerate(said.calls)
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": said.text})]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "tool_use" if said.calls else "end_turn", "stop_sequence": None}
    if said.cut_off:
        stop["stop_reason"] = "max_tokens"
    if said.refused:
        details = {"type": "refusal", "category": "cyber", "explanation": said.text}
        stop |= {"stop_reason": "refusal", "stop_details": details}
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": got}})
    return "".join(_event(each, named=True) for each in [*events, {"type": "message_stop"}])


def google(said, sent, got):
    parts = [{"functionCall": {"name": name, "args": json.loads(a)}} for name, a in said.calls]
    content = {"role": "model", "parts": parts or [{"text": said.text}]}
    usage = {"promptTokenCount": sent, "candidatesTokenCount": got, "totalTokenCount": sent + got}
    finish = "MAX_TOKENS" if said.cut_off else "SAFETY" if said.refused else "STOP"
    candidates = [{"content": content, "finishReason": finish, "index": 0}]
    return _event({"candidates": candidates, "usageMetadata": usage, "modelVersion": "stub"})


def responses(said, sent, got):
    response = {"id": "r", "object": "response", "created_at": 1, "model": "stub", "output": []}
    events = [{"type": "response.created", "response": response | {"status": "in_progress"}}]
    text = [{"type": "output_text", "text": said.text, "annotations": []}]
    items = [
        {"type": "function_call", "id": f"fc_{n}", "call_id": f"t{n}", "name": name, "arguments": a}
        for n, (name, a) in enumerate(said.calls)
    ] or [{"type": "message", "id": "msg_0", "role": "assistant", "content": text}]
    for index, item in enumerate(items):
        at = {"output_index": index}
        empty = {"arguments": ""} if said.calls else {"content": []}
        kind = "function_call_arguments" if said.calls else "output_text"
        kind = "refusal" if said.refused else kind
        delta = {"item_id": item["id"], "delta": item.get("arguments", said.text), "logprobs": []}
        events += [
            {"type": "response.output_item.added", "item": item | empty} | at,
            {"type": f"response.{kind}.delta", "content_index": 0} | delta | at,
            {"type": "response.output_item.done", "item": item | {"status": "completed"}} | at,
        ]
    usage = {
        "input_tokens": sent,
        "output_tokens": got,
        "total_tokens": sent + got,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    done = response | {"status": "completed", "output": items, "usage": usage}
    if said.cut_off:
        done |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    events.append({"type": f"response.{done['status']}", "response": done})
    return "".join(_event(e | {"sequence_number": n}, named=True) for n, e in enumerate(events))


def rate_limited(wire, message):
    """A stream that opens well, and then has a rate limit as an event."""
    opening = STREAMS[wire](Said(), 1, 0).partition("\n\n")[0] + "\n\n"
    error = {"code": "rate_limit_exceeded", "message": message}
    if wire == "anthropic":
        error = {"type": "rate_limit_error", "message": message}
        return opening + _event({"type": "error", "error": error}, named=True)
    if wire == "responses":
        failed = {"id": "r", "object": "response", "status": "failed", "output": [], "error": error}
        return opening + _event({"type": "response.failed", "response": failed}, named=True)
    if wire == "google":
        return _event({"error": error | {"code": 429, "status": "RESOURCE_EXHAUSTED"}})
    return KEEPALIVE + _event({"error": error})


def output_limit(body):
    keys = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
    settings = body | body.get("generationConfig", {})
    return next(settings[key] for key in keys if key in settings)


STREAMS = {"chat": chat, "anthropic": anthropic, "google": google, "responses": responses}
