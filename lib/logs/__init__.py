"""Reading a CI log: cleaning it, and picking the lines that explain a failure."""
