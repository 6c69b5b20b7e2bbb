# docs/kubernetes.md is the guide, and docs/settings.md lists what `env` takes.

# Required: the image that you built from the Dockerfile, with its tag or digest.
image: ""
imagePullPolicy: ""
imagePullSecrets: []

# Required: owner/name or owner/*. A list, or text with commas or spaces.
repos: []

# Each key of these Secrets becomes a variable. A later Secret wins, and `env` wins over all.
existingSecret: agents
extraSecrets: []

# The Secret and key that hold AGENTS_DB_URL. Without a database, pods have no memory.
databaseSecret: ""
databaseSecretKey: AGENTS_DB_URL

# How many pods share `repos`, for the tick and the issue-worker. Above 1, set databaseSecret.
shards: 1

# Settings for every job. Time limits belong here, not in a Secret: the deadlines follow them.
# So does CONCURRENT_CALLS, if you want another value than the one that fits the memory limit.
# For threads in Slack, set SLACK_CHANNEL and SLACK_ALLOW here, and SLACK_BOT_TOKEN in a Secret.
env: {}

# The pods' cloud identity, for Bedrock, Vertex or Foundry without a key. See docs/providers.md.
serviceAccount:
  # Make an account for the tick, the issue-worker and the loop. Annotations turn this on too.
  create: false
  # Its name, or that of one that exists. Empty: the release's name if it is made, else `default`.
  name: ""
  # They also go on the health digest's account, which is always its own.
  annotations: {}

# Run a repository's own commands, such as its tests, as Jobs. See docs/runner-kubernetes.md.
runner:
  # It makes a namespace, and gives the tick, the issue-worker and the loop a token for that alone.
  enabled: false
  # Required: an image with the tools that the commands need, which nodes can pull with no Secret.
  image: ""
  # It must not exist yet. Empty: NAMESPACE-RELEASE-runner.
  namespace: ""
  # true gives the network to `lock` and `setup`.
  network: false
  # What `lock` and `setup` may then reach, as a NetworkPolicy's egress rules. Empty: everything.
  egress: []

timeZone: Etc/UTC
suspend: false

# Each job may also have `env` and `resources` of its own.
tick:
  enabled: true
  schedule: "*/5 * * * *"

healthDigest:
  enabled: true
  # It posts once a UTC day, so the later runs only make up for one that failed.
  schedule: "0 7,9,11 * * *"
  # name, or namespace/name if it is not in the release's namespace.
  configMap: health-snapshot
  # false if you may not create a Role in that namespace, and someone else binds one.
  createRole: true
  # Where it posts. Empty: each of `repos`.
  repos: []

issueWorker:
  enabled: true
  schedule: "*/10 * * * *"

loop:
  enabled: false
  schedule: "*/15 * * * *"
  # Both are required.
  repo: ""
  approvers: []
  # Or gramatico-loop.
  command: loop

# The memory limit decides how many model calls run at once: 5 in 1Gi, and at most 8.
resources:
  requests:
    cpu: 100m
    memory: 384Mi
  limits:
    memory: 1Gi

# The id of the pods' user and group. `auto` leaves both to the cluster, as OpenShift demands.
runAsUser: 10001

# For every pod, as Kubernetes writes them. Mount a CA file or PROMPTS_DIR with the first two.
# A volume named tmp replaces the emptyDir at /tmp, for example to give it a sizeLimit.
volumes: []
volumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
