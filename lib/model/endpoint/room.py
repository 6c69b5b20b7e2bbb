"""How much text fits in the requests of one call, and what we learn when less does."""

import json
from typing import Any

from lib.config.endpoint import EndpointSettings
from lib.model.endpoint.exchange import CHARACTERS_A_TOKEN, Habits
from lib.model.endpoint.history import LEAST_SPARE, History
from lib.model.endpoint.replies import Completion, Message
from lib.model.must_read import cut_by_server, shows_a_cut

_FOR_FAULTS, _FOR_LABELS = 2000, 500


class Room:
    """The characters that a request has for inputs, and for what the tools return."""

    def __init__(
        self,
        history: History,
        tools: list[dict[str, Any]],
        settings: EndpointSettings,
        habits: Habits,
    ) -> None:
        self._history, self._habits = history, habits
        self._fixed = history.least + len(json.dumps(tools))
        self._holds = (settings.context - settings.reply_tokens) * CHARACTERS_A_TOKEN
        self._most_counted = 0
        self.spare = self._holds - self._fixed
        self.cut = ""
        """The sign that a reply was made without all of `must_read`, if there was one."""

    @property
    def beside_must_read(self) -> int:
        return self.spare - self._history.share_of_must_read(self.spare)

    def for_must_read(self, guidance: int) -> int:
        """Return the bytes that `must_read` may have, beside guidance of this size.

        A third stays free for the other inputs, tool results and a retry's faults. Guidance that
        is longer than a sixth is read through a tool.
        """
        spare = min(self._holds, self._habits.holds or self._holds) - self._fixed
        kept_free = max(spare // 3, LEAST_SPARE + _FOR_FAULTS + _FOR_LABELS)
        return spare - kept_free - min(guidance, spare // 6)

    def shrink(self, refused: list[Message]) -> None:
        """Halve the room after a refusal. On the way we try once with little but `must_read`."""
        size = self._history.must_read_size
        bare = size + 2 * LEAST_SPARE
        self.spare = max(self.spare // 2, bare if size and bare < self.spare else 0)
        self._learn(min(self._fixed + self.spare, len(json.dumps(refused, ensure_ascii=False))))

    def note(self, messages: list[Message], reply: Completion) -> None:
        """Look for a sign that this reply was made without all of `must_read`."""
        if not (size := self._history.must_read_size):
            return
        tokens = reply.input_tokens + reply.uncounted_tokens
        read = [each["content"] for each in messages if each["role"] != "assistant"]
        if self._history.share_of_must_read(self.spare) < size:
            self.cut = "the input was cut to fit the endpoint's context"
        if shows_a_cut("\n".join(read), tokens, self._most_counted):
            self.cut = cut_by_server(tokens)
            # The server's context must hold the reply too.
            self._learn(max(tokens, self._most_counted) * CHARACTERS_A_TOKEN * 3 // 4)
        self._most_counted = max(tokens, self._most_counted)

    def _learn(self, holds: int) -> None:
        self._habits.holds = min(holds, self._habits.holds or holds)
