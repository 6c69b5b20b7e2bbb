"""Say how risky each head of an update's pull request is, and what to watch after it deploys."""
