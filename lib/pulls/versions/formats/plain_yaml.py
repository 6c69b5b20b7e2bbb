"""Read YAML that a stranger may have written, with every value as text.

PyYAML's own loaders will not do. The fast one crashes the process on deep nesting, and all of them
take the version `1.10` for the number 1.1.
"""

from collections.abc import Iterator
from typing import Any

import yaml

_DEEPEST = 40
_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def documents(text: str) -> list[Any]:
    """An alias of a list or a mapping is None, so that a small file cannot stand for a huge one."""
    events = yaml.parse(text, _PARSER)
    try:
        starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
        return [found for _ in starts if (found := _value(next(events), events, {}, 0)) != ""]
    except yaml.YAMLError as error:
        raise ValueError from error


def _value(event: Any, events: Iterator[Any], anchors: dict[str, str], depth: int) -> Any:
    if isinstance(event, yaml.ScalarEvent):
        if event.anchor:
            anchors[event.anchor] = event.value
        return event.value
    if isinstance(event, yaml.AliasEvent):
        return anchors.get(event.anchor or "")
    if depth > _DEEPEST:
        raise RecursionError
    items = []
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        items.append(_value(inner, events, anchors, depth + 1))
    if isinstance(event, yaml.SequenceStartEvent):
        return items
    return dict(zip(items[::2], items[1::2], strict=True))
