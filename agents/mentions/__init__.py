"""Reply once to each comment in which a trusted person names us."""
