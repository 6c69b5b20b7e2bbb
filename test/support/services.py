"""How each OpenAI-compatible service streams, and what it refuses.

The rules come from the services' documentation and from errors that their users have reported.
None of the services was run.
"""

import json
from itertools import count

KEY = "dummy-endpoint-key"
DONE = "data: [DONE]"


def bad(message, status=400):
    return {"status": status, "message": message}


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def text_of(turn):
    return json.dumps(turn["answer"]) if "answer" in turn else turn.get("text")


def functions(turn):
    return [
        {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}
        for name, given in turn.get("calls", ())
    ]


def spoken(request):
    """The assistant's messages that called a tool."""
    return [message for message in request["messages"] if message.get("tool_calls")]


class Service:
    """A small server: it takes any request, and gives its tool calls no ids."""

    paths = ("/chat/completions",)

    def models_path(self, prefix):
        return f"{prefix}/models"

    def admit(self, path, headers):
        """An error, if the address or the key is wrong."""

    def refuse(self, request):
        """An error, if the body is wrong."""

    def error(self, turn):
        return {"error": {"message": turn.get("message", "scripted")}}

    def whole(self, turn, request):
        calls = [{"function": function} for function in functions(turn)]
        message = {"content": text_of(turn), "tool_calls": calls}
        choice = {"message": message, "finish_reason": turn.get("finish", "stop")}
        return {"choices": [choice], "usage": turn["usage"]}

    def events(self, turn, request):
        deltas = [{"role": "assistant", "content": None}, *self.thoughts()]
        deltas += [{"content": half} for half in halves(text_of(turn) or "") if half]
        deltas += [{"tool_calls": [piece]} for piece in self.call_pieces(functions(turn))]
        events = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        events.append({"choices": [{"delta": {}, "finish_reason": turn.get("finish", "stop")}]})
        if request.get("stream_options", {}).get("include_usage"):
            events.append({"choices": [], "usage": self.usage(turn["usage"])})
        return [*events, DONE]

    def thoughts(self):
        return []

    def usage(self, usage):
        return usage

    def call_pieces(self, functions):
        for index, function in enumerate(functions):
            first, rest = halves(function["arguments"])
            yield {"index": index, **self.call_id(), "function": {**function, "arguments": first}}
            yield {"index": index, "function": {"arguments": rest}}

    def call_id(self):
        return {}


class Strict(Service):
    """What all the named services have in common."""

    prefix = "/v1"

    def __init__(self):
        self.numbers, self.ids = count(1), set()

    def models(self, name):
        return [{"id": name, "object": "model"}]

    def admit(self, path, headers):
        return None if headers["Authorization"] == f"Bearer {KEY}" else bad("Invalid key", 401)

    def call_id(self):
        self.ids.add(key := f"call_{next(self.numbers)}")
        return {"id": key, "type": "function"}

    def refuse(self, request):
        calls = [call for message in spoken(request) for call in message["tool_calls"]]
        results = [m["tool_call_id"] for m in request["messages"] if m["role"] == "tool"]
        if [call["id"] for call in calls] != results or not self.ids.issuperset(results):
            return bad("An assistant message with 'tool_calls' must be followed by tool messages")
        if any(message.get("tool_calls") == [] for message in request["messages"]):
            return bad("Invalid 'messages.tool_calls': empty array")
        if "stream_options" in request and not request.get("stream"):
            return bad("The 'stream_options' parameter is only allowed when 'stream' is enabled.")
        return self.own_rule(request)

    def own_rule(self, request):
        pass


class OpenAI(Strict):
    paths = ("/chat/completions", "/responses")

    def refuse(self, request):
        return self.refuse_response(request) if "input" in request else super().refuse(request)

    def own_rule(self, request):
        if "max_tokens" in request:
            return bad("'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if "tools" in request and request["model"].startswith("gpt-5"):
            return bad(
                f"Function tools with reasoning_effort are not supported for {request['model']} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set "
                "reasoning_effort to 'none'."
            )
        return None

    def refuse_response(self, request):
        known = {"model", "input", "tools", "tool_choice", "text", "max_output_tokens"}
        for name in request.keys() - known - {"stream", "store", "include"}:
            return bad(f"Unknown parameter: '{name}'.")
        form = request.get("text", {}).get("format", {})
        for each in [*request.get("tools", ()), *[form] * ("schema" in form)]:
            if "name" not in each or each.get("strict") is not False:
                return bad("Invalid schema: 'required' must list every key in properties.")
        items = request["input"]
        for before, item in zip([{}, *items], items, strict=False):
            if item.get("type") == "reasoning" and not item.get("encrypted_content"):
                return bad(f"Item with id '{item['id']}' not found. Items are not persisted.", 404)
            if item.get("id", "").startswith("fc_") and "type" not in before:
                return bad("A 'function_call' was provided without its required 'reasoning' item.")
        calls, results = (
            [item["call_id"] for item in items if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        if calls != results or not self.ids.issuperset(results):
            return bad("No tool output found for function call.")
        return None

    def events(self, turn, request):
        if "input" not in request:
            return super().events(turn, request)
        response = self.whole(turn, request)
        events = ["event: response.created", {"type": "response.created", "response": {}}]
        for item in response["output"]:
            events.append({"type": "response.output_text.delta", "delta": json.dumps(item)})
            events.append({"type": "response.output_item.done", "item": item})
        return [*events, {"type": f"response.{response['status']}", "response": response}]

    def whole(self, turn, request):
        if "input" not in request:
            return super().whole(turn, request)
        sealed = "sealed" * 20_000 if "include" in request else None
        output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": sealed}]
        if text := text_of(turn):
            content = [{"type": "output_text", "text": text}]
            output.append({"type": "message", "role": "assistant", "content": content})
        for function in functions(turn):
            key = self.call_id()["id"]
            output.append({"type": "function_call", "id": f"fc_{key}", "call_id": key, **function})
        is_cut = turn.get("finish") == "length"
        return {
            "status": "incomplete" if is_cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "error": None,
            "output": output,
            "usage": {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050},
        }


class Azure(OpenAI):
    prefix = "/openai/v1"

    def models(self, name):
        return [{"id": "gpt-4o-2024-11-20", "lifecycle_status": "generally-available"}]

    def events(self, turn, request):
        return [{"choices": [], "prompt_filter_results": []}, *super().events(turn, request)]


class DatedAzure(Azure):
    prefix = "/openai/deployments/my-deployment"
    paths = ("/chat/completions",)

    def models_path(self, prefix):
        return "/openai/models"

    def admit(self, path, headers):
        if "?api-version=20" not in path:
            return bad("Resource not found", 404)
        return None if headers["api-key"] == KEY else bad("Access denied: invalid key", 401)


class Gemini(Strict):
    prefix = "/v1beta/openai"
    SIGNED = {"google": {"thought_signature": "signed"}}  # noqa: RUF012

    def models(self, name):
        return [{"id": f"models/{name}", "owned_by": "google"}]

    def admit(self, path, headers):
        return super().admit(path, headers) and bad("Please pass a valid API key")

    def error(self, turn):
        return [{"error": {"code": turn["status"], "message": turn.get("message", "scripted")}}]

    def call_pieces(self, functions):
        """No index, and only the first of a turn's calls is signed."""
        for place, function in enumerate(functions):
            yield {**self.call_id(), "function": function}
            if place == 0:
                yield {"extra_content": self.SIGNED}

    def usage(self, usage):
        return {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1050}

    def own_rule(self, request):
        if any(m["tool_calls"][0].get("extra_content") != self.SIGNED for m in spoken(request)):
            return bad("Function call is missing a thought_signature in functionCall parts.")
        if "tools" in request and "response_format" in request:
            return bad("Function calling with a response mime type: 'application/json' is refused")
        return None


class DeepSeek(Strict):
    prefix = ""

    def thoughts(self):
        return [{"content": None, "reasoning_content": half} for half in halves("Let me look.")]

    def own_rule(self, request):
        said = [message for message in request["messages"] if message["role"] == "assistant"]
        if any(message.get("reasoning_content") != "Let me look." for message in said):
            return bad("The `reasoning_content` in the thinking mode must be passed back.")
        if request.get("response_format", {}).get("type") == "json_schema":
            return bad("This response_format type is unavailable now")
        return None


class OpenRouter(Strict):
    prefix = "/api/v1"
    BLOCK = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}  # noqa: RUF012

    def models(self, name):
        return [{"id": name, "context_length": 1_000_000}]

    def events(self, turn, request):
        return [": OPENROUTER PROCESSING", *super().events(turn, request)]

    def thoughts(self):
        pieces = [*({"text": half} for half in halves("Let me look.")), {"signature": "signed"}]
        return [{"reasoning": p.get("text"), "reasoning_details": [self.BLOCK | p]} for p in pieces]

    def usage(self, usage):
        return usage | {"cost": 0.02}

    def own_rule(self, request):
        whole = [self.BLOCK | {"text": "Let me look.", "signature": "signed"}]
        if any(message.get("reasoning_details") != whole for message in spoken(request)):
            return bad("messages.1.content.0: Invalid `signature` in `thinking` block")
        return None


class LiteLLM(Strict):
    def thoughts(self):
        pieces = [*((half, "") for half in halves("Let me look.")), ("", "signed")]
        blocks = [{"type": "thinking", "thinking": text, "signature": s} for text, s in pieces]
        return [{"reasoning_content": b["thinking"], "thinking_blocks": [b]} for b in blocks]

    def own_rule(self, request):
        whole = [{"type": "thinking", "thinking": "Let me look.", "signature": "signed"}]
        if any(message.get("thinking_blocks") != whole for message in spoken(request)):
            return bad("litellm.BadRequestError: Expected `thinking`, but found `tool_use`.")
        if spoken(request) and "tools" not in request:
            return bad("Anthropic doesn't support tool calling without `tools=` param specified.")
        return None


class VLLM(Strict):
    def models(self, name):
        return [{"id": name, "max_model_len": 32768}]

    def error(self, turn):
        return {"object": "error", "message": turn.get("message"), "code": turn["status"]}

    def own_rule(self, request):
        if len(json.dumps(request["messages"])) // 4 + request["max_tokens"] > 32768:
            return bad("This model's maximum context length is 32768 tokens.")
        return None


class Ollama(Strict):
    def models(self, name):
        return [{"id": f"{name}:latest"}]

    def admit(self, path, headers):
        """It takes any key, or none."""

    def call_pieces(self, functions):
        """Each call comes whole, and all have the index 0."""
        return [{"index": 0, **self.call_id(), "function": function} for function in functions]
