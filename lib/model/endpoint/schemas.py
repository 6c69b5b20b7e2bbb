"""Simplify our schemas so that servers accept them. We still check answers with the full schema."""

import json
from typing import Any

_LARGEST_MAX_LENGTH = 1000
_BARE = ("type", "description", "enum", "required")

Schema = dict[str, Any]


def tool_list(tools: list[dict[str, Any]], answer: Schema, bare: bool) -> list[dict[str, Any]]:
    last = {"name": "answer", "description": "Give your final answer.", "parameters": answer}
    plainer = _bare if bare else _loosened
    return [
        {"type": "function", "function": {**tool, "parameters": plainer(tool["parameters"])}}
        for tool in (*tools, last)
    ]


def forms(schema: Schema) -> list[dict[str, Any]]:
    """List the ways to ask for an answer, the strictest first."""
    held = [
        {"type": "json_schema", "json_schema": {"name": "answer", "schema": each}}
        for each in (_loosened(schema), _bare(schema))
    ]
    return [*({"response_format": each} for each in (*held, {"type": "json_object"})), {}]


def _loosened(schema: Schema) -> Any:
    """Remove each large `maxLength`. llama.cpp cannot compile a length of thousands, and then
    silently ignores the whole schema.
    """

    def loosen(part: Schema) -> Schema:
        if part.get("maxLength", 0) > _LARGEST_MAX_LENGTH:
            del part["maxLength"]
        return part

    return json.loads(json.dumps(schema), object_hook=loosen)


def _bare(schema: Schema) -> Schema:
    """Keep only the fields and their types. Gemini refuses many bounds, and does not say which."""
    bare = {key: value for key, value in schema.items() if key in _BARE}
    if "items" in schema:
        bare["items"] = _bare(schema["items"])
    if "properties" in schema:
        bare["properties"] = {name: _bare(each) for name, each in schema["properties"].items()}
    return bare
