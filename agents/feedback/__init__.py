"""Turn the label `report-wrong` and 👎 into lessons, and retire those that are taken back."""
