from pathlib import Path

import pytest

OPENAPI = Path(__file__).parent.parent / ".cache" / "api.github.com.json"


@pytest.fixture(scope="session")
def openapi_path():
    """GitHub's published OpenAPI description, which test/run.sh fetches."""
    return OPENAPI
