"""The API's endpoints. Importing a module adds its routes to the table."""

from sandbox.routes import actions, apps, issues, labels, pulls, repos, reviews

__all__ = ["actions", "apps", "issues", "labels", "pulls", "repos", "reviews"]
