"""Say why a deploy failed and what to do, and follow the outage until it is over."""
