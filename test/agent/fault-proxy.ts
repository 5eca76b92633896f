import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";

/** A TCP proxy between an agent and one server, which can close connections or drop traffic. */
export class FaultProxy {
  /** The value for the agent's --coordinator, or with `asProxy` for HTTPS_PROXY. */
  url;
  /** The CONNECT requests received with `asProxy`. */
  requests = [];
  #server;
  #target;
  #sockets = new Set();
  #isFrozen = false;

  static async start(targetUrl, { asProxy = false } = {}) {
    const proxy = new FaultProxy();
    proxy.#target = new URL(targetUrl);
    proxy.#server = asProxy
      ? createHttpServer().on("connect", (request, client) => {
          proxy.requests.push(request);
          client.write("HTTP/1.1 200 OK\r\n\r\n");
          proxy.#connectToTarget(client);
        })
      : createServer((client) => proxy.#connectToTarget(client));
    await once(proxy.#server.listen(0, "127.0.0.1"), "listening");
    proxy.url = `${asProxy ? "http" : "https"}://127.0.0.1:${proxy.#server.address().port}`;
    return proxy;
  }

  /** Closes every connection, which both peers observe. */
  closeConnections() {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Drops all traffic without closing the connections. */
  startDroppingTraffic() {
    this.#isFrozen = true;
  }

  stopDroppingTraffic() {
    this.#isFrozen = false;
    this.closeConnections();
  }

  close() {
    this.#server.close();
    this.closeConnections();
  }

  #connectToTarget(client) {
    const server = connect(Number(this.#target.port), this.#target.hostname);
    for (const [source, destination] of [
      [client, server],
      [server, client],
    ]) {
      this.#sockets.add(source.setNoDelay());
      source.on("data", (chunk) => this.#isFrozen || destination.write(chunk));
      source.on("error", () => {});
      source.on("close", () => {
        this.#sockets.delete(source);
        if (!this.#isFrozen) destination.end();
      });
    }
  }
}
