"""Once a day, say on one standing issue how the machine and its deploys are."""
