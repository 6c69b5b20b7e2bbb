# Copy to .github/workflows/agents.yml in the repository to watch. See docs/running.md.
name: agents

on:
  schedule:
    - cron: "7,22,37,52 * * * *"
  workflow_dispatch:

permissions:
  actions: read # `write` lets it re-run failed jobs. See docs/rerun.md.
  checks: write
  contents: read
  issues: write
  pull-requests: write
  statuses: read

# With no memory there is no lock, so this keeps two ticks from overlapping.
concurrency:
  group: agents
  cancel-in-progress: false

jobs:
  tick:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # The repository that holds your copy of this project, and a commit of it.
      - uses: OWNER/agents@COMMIT
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          CLAUDE_CODE_OAUTH_TOKEN: ${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }}
          DEPLOY_WORKFLOWS: deploy
          # A login of yours to answer to. Until it is set, mentions are off.
          MENTION_NAME: ${{ vars.MENTION_NAME }}
          MENTIONS_LOOKBACK_MINUTES: "360"
          # How many model calls run at once. Unset, it is 1.
          CONCURRENT_CALLS: ${{ vars.CONCURRENT_CALLS }}
          # With no memory, this caps each run, and not the day.
          MAX_USD_PER_DAY: ${{ vars.MAX_USD_PER_DAY }}
          # With the first two set, there are threads in Slack. See docs/slack.md.
          SLACK_BOT_TOKEN: ${{ secrets.SLACK_BOT_TOKEN }}
          SLACK_CHANNEL: ${{ vars.SLACK_CHANNEL }}
          SLACK_ALLOW: ${{ vars.SLACK_ALLOW }}
          # These two leave out what needs `contents: write` or a memory.
          TICK_AGENTS: deploy-doctor pr-reviewer mentions flake-annotator custom
          FIX_PRS: "0"
