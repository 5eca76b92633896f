import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { UserError } from "../runtime/user-error.ts";

export interface RunnerStatusProvider {
  /** Returns why the runner would accept no offer, or undefined if it is ready. */
  getNotReadyReason(): string | undefined;
  renderMetrics(): Promise<string>;
}

export interface StatusServer {
  url: string;
  close(): void;
}

async function getStatusResponse(
  path: string,
  source: RunnerStatusProvider,
): Promise<[status: number, body: string]> {
  switch (path) {
    case "/healthz":
      return [200, "ok\n"];
    case "/readyz": {
      const notReadyReason = source.getNotReadyReason();
      return [notReadyReason ? 503 : 200, `${notReadyReason ?? "ready"}\n`];
    }
    case "/metrics":
      return [200, await source.renderMetrics()];
    default:
      return [404, "Not found. The endpoints are /healthz, /readyz and /metrics.\n"];
  }
}

/** Serves health, readiness and metrics on loopback. No endpoint exposes a run id. */
export async function startStatusServer(
  port: number,
  source: RunnerStatusProvider,
): Promise<StatusServer> {
  const server = createServer(async (request, response) => {
    const [status, body] = await getStatusResponse(request.url?.split("?")[0] ?? "", source);
    response.writeHead(status, { "content-type": "text/plain; version=0.0.4; charset=utf-8" });
    response.end(body);
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error: Error) => {
    throw new UserError(`--health-port ${port} cannot be used: ${error.message}`);
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
