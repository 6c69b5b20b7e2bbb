"""Find the credentials that deserve an alert. What is scrubbed is decided elsewhere."""

import re

from lib.base.secrets import Secrets, secret_span
from lib.config.rules import Rules
from lib.evidence.harmless import is_harmless, telling_parts

_CONTEXT = 200  # how much of its line, on each side of a credential, an allowing pattern sees


class CredentialFinder:
    def __init__(self, secrets: Secrets, rules: Rules) -> None:
        self._secrets = secrets
        self._allowed = rules.patterns("allowed-credentials.txt", re.MULTILINE)
        self._is_allowed_path = rules.paths("allowed-credential-paths.txt")

    def first_in(self, text: str, path: str) -> int | None:
        """Return the index of the first real credential in a text that is added to `path`.

        No rule can allow one of our own secrets.
        """
        starts = [start for start, _ in self._secrets.value_spans(text)]
        if not self._is_allowed_path(path):
            first = min(starts, default=len(text))
            for match in self._secrets.shape_matches(text):
                start, _ = secret_span(match)
                if start >= first or is_harmless(match):
                    continue
                if not any(self._is_allowed(text, *part) for part in telling_parts(match)):
                    first = start
                    starts.append(start)
        return min(starts, default=None)

    def _is_allowed(self, text: str, start: int, end: int) -> bool:
        before = text[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
        after = text[end : end + _CONTEXT].partition("\n")[0].removesuffix("\r")
        around = before + text[start:end] + after
        return any(
            found.end() > len(before) and found.start() < len(around) - len(after)
            for pattern in self._allowed
            for found in pattern.finditer(around)
        )
