"""The API's endpoints. Importing a module adds its routes to the table."""

from sandbox.routes import (
    actions,
    apps,
    branches,
    checks,
    git_data,
    graphql,
    issues,
    labels,
    pulls,
    reactions,
    repos,
    reviews,
)

__all__ = [
    "actions",
    "apps",
    "branches",
    "checks",
    "git_data",
    "graphql",
    "issues",
    "labels",
    "pulls",
    "reactions",
    "repos",
    "reviews",
]
