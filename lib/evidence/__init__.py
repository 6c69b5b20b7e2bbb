"""The dossier that the model reads, and the check of what it quotes."""
