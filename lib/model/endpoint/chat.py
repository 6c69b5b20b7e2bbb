"""The Chat Completions API: its request, and its reply put together from the streamed pieces."""

import re
from typing import Any

from lib.model.endpoint.replies import (
    Completion,
    Message,
    RequestRefused,
    as_dict,
    as_dicts,
    cut_off,
    parsed,
    text_of,
)

PATH = "/chat/completions"
_APPENDED_FIELDS = (
    *("content", "refusal", "arguments"),
    *("reasoning", "reasoning_content", "text", "summary", "thinking"),
)
"""Each streamed piece adds text to these fields.

Any other field is sent whole, and perhaps more than once.
"""
_FAILED = re.compile(r"(?i)error|abort|insufficient_system_resource|malformed")


def request(messages: list[Message], options: dict[str, Any], tokens: int) -> dict[str, Any]:
    stream = {"stream": True, "stream_options": {"include_usage": True}}
    return {"messages": messages, **options, "max_tokens": tokens, **stream}


def read(events: list[Message], is_whole: bool, turn: int) -> Completion:
    """Put a reply together from its events. A reply that was not streamed is a single event."""
    reply, message, reason = Completion(), Message(), ""
    calls: list[Message] = []
    for event in events:
        if event.get("usage"):
            reply.count(event["usage"], "prompt_tokens", "completion_tokens")
        choice = next(iter(as_dicts(event.get("choices"))), {})  # Azure's first event has none
        if error := event.get("error") or choice.get("error") or event.get("object") == "error":
            reply.error = RequestRefused.read(200, event if error is True else error)
        reason = str(choice.get("finish_reason") or reason)
        piece = dict(as_dict(choice.get("delta") or choice.get("message")))
        for call in as_dicts(piece.pop("tool_calls", None)):
            if "message" in choice and not choice.get("delta"):
                calls.append(call)
            else:
                _add_to_calls(calls, call)
        _merge(message, piece | {"content": text_of(piece.get("content"))})

    sent_back = []
    for call in calls:
        key, function = reply.add_call(call.get("id"), as_dict(call.get("function")), turn)
        rest = {name: value for name, value in call.items() if name != "index" and value}
        sent_back.append(rest | {"id": key, "type": "function", "function": function})
    reply.text = message.get("content", "")
    reply.message = message | {"role": "assistant", "content": reply.text, "tool_calls": sent_back}
    thought = message.get("reasoning_content") or message.get("reasoning") or ""
    functions = [str(value) for call in calls for value in as_dict(call.get("function")).values()]
    reply.written = sum(map(len, [reply.text, str(thought), *functions]))
    reply.is_cut = reason == "length"
    reply.is_refusal = reason.startswith("content_filter") or bool(message.get("refusal"))
    if reply.error:
        return reply
    if _FAILED.search(reason):
        reply.error = RequestRefused(200, f"the reply ended with finish_reason {reason}")
    elif not reason and not is_whole:
        reply.error = cut_off()
    elif not any(event.get("choices") for event in events):
        reply.error = RequestRefused(200, "its reply has no choices")
    return reply


def _add_to_calls(calls: list[Message], piece: Message) -> None:
    """Add a streamed piece to the tool call that it belongs to, or start a new call.

    We cannot go by `index` alone: Gemini leaves it out, and Ollama gives every call the same.
    """
    index, key = piece.get("index"), piece.get("id")
    call = next((c for c in reversed(calls) if index in (None, c.get("index"))), None)
    if call and as_dict(piece.get("function")).get("name"):
        function = as_dict(call.get("function"))
        arguments = function.get("arguments")
        is_finished = isinstance(arguments, dict) or parsed(str(arguments or "")) is not None
        has_more = bool(piece["function"].get("arguments"))
        if (key and call.get("id") not in (None, "", key)) or (is_finished and has_more):
            call = None
    if call is None:
        calls.append(call := {})
    elif call.get("id"):
        piece = piece | {"id": call["id"]}  # some servers make up an id for each piece
    _merge(call, piece)


def _merge(whole: Message, piece: Message) -> None:
    for name, value in piece.items():
        known = whole.get(name)
        if name in _APPENDED_FIELDS and isinstance(value, str) and isinstance(known, str):
            whole[name] = known + value
        elif isinstance(value, dict) and name != "arguments":
            whole[name] = as_dict(known)
            _merge(whole[name], value)
        elif isinstance(value, list) and value:
            whole[name] = known if isinstance(known, list) else []
            for block in value:
                _add_to_blocks(whole[name], block)
        elif value or (known is None and value not in (None, [])):
            whole[name] = value


def _add_to_blocks(blocks: list[Any], piece: object) -> None:
    """Join the streamed pieces of a block of reasoning.

    The block's signature comes last and covers all its pieces, so we must send them back as one.
    """
    last, new = as_dict(blocks[-1] if blocks else None), as_dict(piece)
    is_alike = all(last.get(name) == new.get(name) for name in ("type", "index"))
    if last and new and is_alike and not last.get("signature") and not last.get("data"):
        _merge(last, new)
    else:
        blocks.append(piece)
