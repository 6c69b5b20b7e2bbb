"""When a pull request changes a document and not its mirror, propose the mirror's change to it."""
