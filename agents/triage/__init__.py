"""Once for each new issue: labels, likely duplicates, and what a maintainer would ask."""
