# deploy/check_image.py runs these steps with no Docker engine. See docs/image.md.
FROM debian:13.8-slim AS build
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
# Debian's archive drops a package's old version at each fix, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-pip python3-venv \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src

# Claude Code 2.1.358: only the binary is taken from Anthropic's wheel.
ARG CLAUDE_SHA256_AMD64=b4867406bbf4053e627d466a46dde08b509962e4f0cd240deefc08ed440617d5
ARG CLAUDE_SHA256_ARM64=8e28298e689f84b8fbe66f09ecf9acade601a50383a2bf4631bb33dd1c21c401
COPY constraints.txt ./
RUN pip install --no-cache-dir --no-deps --only-binary :all: --target /sdk \
        --constraint constraints.txt claude-agent-sdk \
    && install -m 755 /sdk/claude_agent_sdk/_bundled/claude /claude \
    && case "$(dpkg --print-architecture)" in \
        amd64) sum="$CLAUDE_SHA256_AMD64" ;; \
        arm64) sum="$CLAUDE_SHA256_ARM64" ;; \
        *) echo "Claude Code is pinned for amd64 and arm64 only." >&2; exit 1 ;; \
    esac \
    && echo "$sum  /claude" | sha256sum --check --strict

COPY . ./
RUN python3 -m venv --without-pip /opt/agent \
    && pip --python /opt/agent/bin/python install --no-cache-dir --constraint constraints.txt \
        ".[kubernetes]" \
    && chmod -R a+rX /opt/agent

FROM debian:13.8-slim
# Git brings Perl and servers that no agent calls. They go in the layer that added them.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git python3 tini \
    && rm -rf /var/lib/apt/lists/* /var/cache/debconf/*-old \
        /usr/share/perl /usr/lib/*/perl /usr/lib/*/libperl.so.* \
        /usr/bin/git-shell /usr/bin/scalar /usr/lib/git-core/scalar \
        /usr/lib/git-core/git-daemon /usr/lib/git-core/git-http-fetch \
        /usr/lib/git-core/git-http-push /usr/lib/git-core/git-imap-send \
        /usr/lib/git-core/git-sh-i18n--envsubst /usr/lib/git-core/git-shell \
    && ln -f /usr/bin/git /usr/lib/git-core/git \
    && useradd --uid 10001 --no-log-init --no-create-home --home-dir /tmp agent \
    && groupmod --gid 10001 agent
COPY --from=build /claude /usr/local/bin/claude
COPY --from=build /opt/agent /opt/agent
ENV PATH=/opt/agent/bin:/usr/local/bin:/usr/bin:/bin HOME=/tmp LANG=C.UTF-8
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["/usr/bin/tini", "--"]
CMD ["agent", "--help"]
