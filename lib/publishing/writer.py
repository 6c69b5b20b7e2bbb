"""Write to one repository, with the token that has an agent's permissions."""

from dataclasses import dataclass
from typing import Any

from lib.github.client import Client


@dataclass(frozen=True)
class Writer:
    """Paths are relative to the repository. The client's token is minted at the first write."""

    client: Client
    repo: str

    def once(self, method: str, path: str, /, **body: Any) -> Any:
        return self.client.write(method, f"/repos/{self.repo}/{path}", body)

    def repeatable(self, method: str, path: str, /, **body: Any) -> Any:
        """A write that does no harm if it is applied twice."""
        return self.client.write(method, f"/repos/{self.repo}/{path}", body, repeatable=True)
