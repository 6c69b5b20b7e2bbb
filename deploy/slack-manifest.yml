# Paste this at https://api.slack.com/apps, under Create New App, From a manifest. See docs/slack.md.
display_information:
  name: tick-agents
  description: One thread for each outage and each worked issue
features:
  bot_user:
    display_name: tick-agents
    always_online: false
oauth_config:
  scopes:
    bot:
      - chat:write
      - channels:history
      - groups:history # only for a private channel
settings:
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
