# Copy the agents that you want, with their prompts, to .github/agents/.
custom:
  release-notes:
    description: I draft the release notes for what was merged since the last tag.
    when: {command: notes}
    prompt: release-notes.md
    reads: [commits, merged_pulls]
    writes: comment

  stale-docs:
    when: {pull_request: ["**", "!*.md", "!docs/**"]}
    prompt: stale-docs.md
    reads: [tree, diff]
    writes: comment

  migration-review:
    when: {pull_request: ["**/migrations/**", "db/migrate/**", "*.sql"]}
    prompt: migration-review.md
    reads: [tree, diff, thread]
    writes: comment

  weekly-tuning:
    when: {schedule: "0 8 * * 1"}
    prompt: weekly-tuning.md
    reads: [tree, scorecard, lessons]
    writes: pull_request
