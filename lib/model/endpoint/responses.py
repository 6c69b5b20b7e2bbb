"""The Responses API. The server stores nothing, so each request holds the whole conversation."""

from collections.abc import Iterator
from typing import Any

from lib.model.endpoint.replies import (
    Completion,
    Message,
    RequestRefused,
    as_dict,
    as_dicts,
    cut_off,
    text_of,
)

PATH = "/responses"
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def request(messages: list[Message], options: dict[str, Any], tokens: int) -> dict[str, Any]:
    """Build a Responses request from the messages and options of a chat request."""
    body = {
        "input": [item for message in messages for item in _items(message)],
        "max_output_tokens": tokens,
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    # Strict mode, which is the default here, would turn our optional fields into required ones.
    if tools := options.get("tools"):
        body["tools"] = [
            {"type": "function", **tool["function"], "strict": False} for tool in tools
        ]
    if "tool_choice" in options:
        body["tool_choice"] = options["tool_choice"]
    if form := options.get("response_format"):
        schema = {**form["json_schema"], "strict": False} if "json_schema" in form else {}
        body["text"] = {"format": {"type": form["type"], **schema}}
    return body


def read(events: list[Message], is_whole: bool, turn: int) -> Completion:
    reply, response = Completion(), Message()
    finished: list[Message] = []
    for event in events:
        kind = str(event.get("type"))
        if kind in _ENDINGS or "output" in event:  # the second is a reply that was not streamed
            response = as_dict(event.get("response")) or event
        elif kind == "response.output_item.done":
            finished.append(as_dict(event.get("item")))
        elif kind.endswith(".delta"):
            reply.written += len(str(event.get("delta")))
        elif kind == "error" or event.get("error"):
            reply.error = RequestRefused.read(200, event)
    reply.count(response.get("usage"), "input_tokens", "output_tokens")
    # Some gateways leave the last event's list empty.
    items = as_dicts(response.get("output")) or finished
    reply.written = reply.written or len(items)
    for item in items:
        if item.get("type") == "function_call":
            item["call_id"], function = reply.add_call(item.get("call_id"), item, turn)
            item.update(function)
        elif item.get("type") == "message":
            reply.text += text_of(item.get("content"))
            reply.is_refusal |= any(part.get("refusal") for part in as_dicts(item.get("content")))
    reply.message = {"role": "assistant", "items": _to_send_back(items)}
    reason = as_dict(response.get("incomplete_details")).get("reason")
    reply.is_refusal |= reason == "content_filter"
    reply.is_cut = response.get("status") == "incomplete" and not reply.is_refusal
    if response.get("error") or response.get("status") in ("failed", "cancelled"):
        reply.error = RequestRefused.read(200, response.get("error") or "the response failed")
    elif not response:
        reply.error = reply.error or cut_off()
    return reply


def _items(message: Message) -> Iterator[Message]:
    if message["role"] == "tool":
        key = message["tool_call_id"]
        yield {"type": "function_call_output", "call_id": key, "output": message["content"]}
    elif "items" in message:
        yield from message["items"]
    else:
        yield {"role": message["role"], "content": message["content"]}


def _to_send_back(items: list[Message]) -> list[Message]:
    """Return the items of a reply that we can send back in the next request.

    We drop reasoning that is only an id, because the server would look it up and has stored
    nothing. The ids of the other items point to that reasoning, so we then drop those ids too.
    """
    kept = [
        item
        for item in items
        if item.get("type") != "reasoning" or item.get("encrypted_content") or item.get("content")
    ]
    left_out = ("id",) if len(kept) < len(items) else ()
    return [{k: v for k, v in item.items() if v is not None and k not in left_out} for item in kept]
