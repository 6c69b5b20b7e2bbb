"""Read two small files of the default branch in one request, whether or not they exist."""

from lib.github.client import Client
from lib.github.endpoints import TWO_FILES


def default_files(client: Client, repo: str, paths: tuple[str, str]) -> dict[str, bytes]:
    """Those that exist, by path. REST would take a request for each, and another for each 404."""
    owner, name = repo.split("/")
    first, second = (f"HEAD:{path}" for path in paths)
    data = client.whole_graphql(TWO_FILES, owner=owner, name=name, first=first, second=second)
    blobs = (data["repository"][alias] for alias in ("first", "second"))
    return {
        # GitHub gives no text for a binary file, which is one that holds a zero byte.
        path: b"\0" if blob["text"] is None else blob["text"].encode(errors="replace")
        for path, blob in zip(paths, blobs, strict=True)
        if blob  # a folder of that name comes as {}
    }
