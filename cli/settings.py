"""The operator's settings, as the commands read them."""

import os
from collections.abc import Mapping, Sequence

from agents import model_roles
from lib.base.environment import Environment
from lib.config.settings import Settings, read_settings


def settings_from(variables: Mapping[str, str]) -> Settings:
    return read_settings(Environment(variables), model_roles())


def settings_for(repos: Sequence[str], own: Mapping[str, str] | None = None) -> Settings:
    """The environment's, then an agent's `own`, with `--repo` in place of REPO."""
    named = {"REPO": " ".join(repos)} if repos else {}
    return settings_from({**os.environ, **(own or {}), **named})
