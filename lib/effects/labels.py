"""Labels that more than one agent knows. Their names are part of the interface."""

from lib.effects.kinds import Label

FAILURE = Label("deploy-failure", "b60205", "A deploy failed")
WRONG = Label("report-wrong", "fbca04", "This report by an agent is wrong")
