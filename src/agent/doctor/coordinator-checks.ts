import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import type { TLSSocket } from "node:tls";
import { isCertificateError } from "../../net/network-errors.ts";
import { CHANNEL_VERSION } from "../../protocol/runner-channel.ts";
import { createVersionMismatchError, openChannelWebSocket } from "../coordinator-connection.ts";
import {
  type CoordinatorRoute,
  formatConnectionError,
  resolveCoordinatorRoute,
} from "../coordinator-route.ts";
import { loadCorporateProxy } from "../network-rules.ts";
import { RunnerIdentity } from "../runner-identity.ts";
import type { AgentSettings } from "../settings.ts";
import {
  createOkDiagnostic,
  createProblemDiagnostic,
  createWarningDiagnostic,
  type DiagnosticResult,
} from "./diagnostic-result.ts";

const PROBE_TIMEOUT_MS = 10_000;
const DAY_MS = 24 * 60 * 60_000;

/**
 * Disconnects after `challenge`. Sending `hello` would consume the join token or replace the
 * running agent's connection.
 */
async function probeCoordinator(
  route: CoordinatorRoute,
): Promise<{ validTo: Date; version: number }> {
  const socket = openChannelWebSocket(route).on("error", () => {});
  let validTo = new Date();
  socket.once("upgrade", (response: IncomingMessage) => {
    validTo = new Date((response.socket as TLSSocket).getPeerCertificate().valid_to);
  });
  try {
    const [challenge] = await once(socket, "message", {
      signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
    });
    return { validTo, version: JSON.parse(challenge).version };
  } catch (error) {
    throw (error as Error).name === "AbortError"
      ? new Error(`timed out after ${PROBE_TIMEOUT_MS / 1000} s`)
      : error;
  } finally {
    socket.terminate();
  }
}

function checkCertificateExpiry(validTo: Date): DiagnosticResult {
  const message = `Trusted, valid until ${validTo.toISOString().slice(0, 10)}`;
  const expiresSoon = validTo.getTime() - Date.now() < 7 * DAY_MS;
  return expiresSoon
    ? createWarningDiagnostic("TLS", message, "Renew the coordinator's certificate.")
    : createOkDiagnostic("TLS", message);
}

async function checkCoordinatorRoute(
  route: CoordinatorRoute,
  isEnrolled: boolean,
): Promise<DiagnosticResult[]> {
  const proxyResult = createOkDiagnostic(
    "proxy",
    route.proxy ? `Through ${route.proxy}` : "None for the coordinator",
  );
  try {
    const { validTo, version } = await probeCoordinator(route);
    const enrollmentStatus = isEnrolled
      ? "this runner has joined it"
      : "this runner has not joined it yet";
    const coordinatorResult =
      version === CHANNEL_VERSION
        ? createOkDiagnostic("coordinator", `${route.url} is reachable; ${enrollmentStatus}`)
        : createProblemDiagnostic("coordinator", createVersionMismatchError(version).message);
    return [proxyResult, checkCertificateExpiry(validTo), coordinatorResult];
  } catch (error) {
    const message = formatConnectionError(route, error);
    if (isCertificateError(error)) return [proxyResult, createProblemDiagnostic("TLS", message)];
    if (route.proxy) {
      return [
        createProblemDiagnostic(
          "proxy",
          message,
          "Check HTTPS_PROXY, or put the coordinator's host in NO_PROXY.",
        ),
      ];
    }
    const suggestedAction =
      "Start the coordinator with a --host that this machine can reach, and open its TLS port.";
    return [proxyResult, createProblemDiagnostic("coordinator", message, suggestedAction)];
  }
}

export async function checkCoordinatorConnectivity(
  settings: AgentSettings,
): Promise<DiagnosticResult[]> {
  try {
    loadCorporateProxy();
  } catch (error) {
    return [createProblemDiagnostic("proxy", (error as Error).message)];
  }
  if (!settings.state && !settings.joinToken && !settings.joinFile) {
    const suggestedAction =
      "To check the proxy, TLS and the coordinator, specify --state DIR or a join token.";
    return [createWarningDiagnostic("coordinator", "Not checked.", suggestedAction)];
  }
  try {
    const identity = new RunnerIdentity(settings);
    return await checkCoordinatorRoute(
      await resolveCoordinatorRoute(identity, settings),
      identity.isEnrolled,
    );
  } catch (error) {
    return [createProblemDiagnostic("coordinator", (error as Error).message)];
  }
}
