# BASE can be any Debian image with Node 20.19 or later and npm.
ARG BASE=docker.io/library/node:24-bookworm-slim

FROM ${BASE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npx tsx src/setup/bundle/copy-package-cli.ts /opt/hushrun

FROM ${BASE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      ca-certificates chromium-headless-shell ffmpeg fonts-liberation libnss3-tools tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --create-home hushrun \
 && install -d -o hushrun -g hushrun -m 0700 /data \
 && ln -s /opt/hushrun/dist/hushrun.js /usr/local/bin/hushrun
COPY --from=build /opt/hushrun /opt/hushrun

USER 10001:10001
WORKDIR /home/hushrun
ENV HOME=/home/hushrun HUSHRUN_DATA=/data HUSHRUN_STATE=/data HUSHRUN_HEALTH_PORT=7401
VOLUME /data
EXPOSE 7443

# The image runs either daemon, so the check probes both the coordinator's port and the runner's.
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["node", "-e", "const { HUSHRUN_PORT = 7400, HUSHRUN_HEALTH_PORT } = process.env; Promise.any([HUSHRUN_PORT, HUSHRUN_HEALTH_PORT].map(async (port) => assert((await fetch(`http://127.0.0.1:${port}/healthz`)).ok))).catch(() => process.exit(1))"]

# tini reaps the browser's processes, and forwards SIGTERM only to hushrun so that it can drain.
ENTRYPOINT ["tini", "--", "hushrun"]
CMD ["agent"]
