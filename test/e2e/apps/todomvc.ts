import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { dirname, extname, join } from "node:path";

const packageDirectory = dirname(createRequire(import.meta.url).resolve("todomvc/package.json"));
const CONTENT_TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript" };

export const FRAMEWORKS = ["vanillajs", "react", "vue"];

export async function startTodoMvc(framework) {
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://app").pathname.replace(/\/$/, "/index.html");
    const body = await readFile(join(packageDirectory, path)).catch(() => undefined);
    const headers = { "content-type": CONTENT_TYPES[extname(path)] ?? "application/octet-stream" };
    response.writeHead(body ? 200 : 404, headers).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/examples/${framework}/`,
    secrets: {},
    close: () => server.close().closeAllConnections(),
  };
}
