# Settings of a runner: hushrun agent --config agent.yaml
#
# Each key is also a flag and an environment variable: `idleTimeoutMs` is --idle-timeout-ms and
# HUSHRUN_IDLE_TIMEOUT_MS. A flag overrides a variable, which overrides this file.
# SIGHUP reloads `slots`, `label` and `device`; the other keys are read at startup.

## Enrollment

# Directory that stores this runner's identity. Each runner needs its own, never a copy.
state: /var/lib/hushrun-agent

# File that contains the join token, for the first start. Alternatively, set HUSHRUN_JOIN_TOKEN.
# joinFile: /etc/hushrun/join-token

# This runner's display name; the host name by default.
# name: lab-1

# The coordinator's TLS URL, if it is not the one in the join token.
# coordinator: https://hushrun.example.com:7443

# PEM files of private CAs to trust for the coordinator, in addition to the join token's CA.
# coordinatorCa: [/etc/hushrun/company-ca.pem]

## Accepted runs

# Maximum concurrent runs in the local browser. The default is two per core, limited to one per
# 512 MB of memory and to 16. With 0, the runner serves remote devices only and launches no browser.
# slots: 4

# Labels to match against a run's `requires`.
# label:
#   zone: lab

# Named devices, for a trigger's `devices`: a Playwright profile, a remote browser, or `local`.
# device:
#   desktop: local
#   pixel: Pixel 7                      # a Playwright profile, emulated in the local browser
#   phone:
#     endpoint: http://127.0.0.1:9222   # a remote browser: CDP, or a Playwright server
#     proxyPort: 9300                   # forwarded from the device to this machine
#     label: { os: android }

# If false, never accept a run that refers to a secret.
# secrets: true

# For an ephemeral runner: execute one run and exit, or exit after this long with no run.
# once: true
# idleTimeoutMs: 300000

## Network access

# Regardless of a run's allowlist, allow only the hosts or address ranges in `allowOnly`, and
# deny those in `deny`.
# allowOnly: ["*.staging.example.com", 10.20.0.0/16]
# deny: [admin.staging.example.com]

# Environment variables of this host that API credentials may send, each to one origin.
# hostValue:
#   API_TOKEN: https://api.staging.example.com

# PEM files of private CAs to trust for the app under test.
# appCa: [/etc/hushrun/company-ca.pem]

## The browser

# Path of the Chromium executable. By default the headless shell or Chromium on PATH, then one in
# Playwright's cache.
# browser: /usr/bin/chromium-headless-shell
# headed: false

# If false, run the browser without its sandbox (always the case for root).
# sandbox: true

# Replace the browser after this many runs, or when it retains this much memory between runs.
# recycleRuns: 500
# recycleMb: 1024

## A language model, for `goal` steps

# modelUrl: http://127.0.0.1:8000/v1
# modelName: my-model
# modelProtocol: openai                 # or anthropic
# modelKeyFile: /etc/hushrun/model-key  # or HUSHRUN_MODEL_KEY

## Monitoring

# Loopback port for /healthz, /readyz and /metrics. By default a free port, which is logged.
# healthPort: 7401

# Minimum log level: debug, info, warn, error or silent.
# logLevel: info
