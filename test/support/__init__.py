"""What the tests share. Importing this needs only the standard library."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"
OPENAPI = CACHE / "api.github.com.json"
