import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { CONTROL_WORD, LEAK_PAGE_HEAD, serveLeakFixtures } from "../../support/leak-fixtures.ts";

const LOGIN_PAGE = `${LEAK_PAGE_HEAD}<form method=post action=/account>
  <label>Password <input class=cell name=password type=password></label>
  <button type=button onclick="form.password.type = 'text'">Show password</button>
  <label>Recovery phrase <input class=cell name=phrase oninput="typed.textContent = value"></label>
  <label>Code <input class=cell name=code></label>
  <p class=cell id=typed></p><button>Sign in</button></form>`;

/**
 * Returns a page that exposes `password` and `phrase` everywhere that a runner might capture them.
 */
const createAccountPage = (password, phrase) => `${LEAK_PAGE_HEAD}
  <button onclick="alert(say)">Warn</button> <button onclick="window.open('/framed?value=' + password)">Open</button>
  <a id=file href="/export">Export</a> <a id=away>Leave</a> <span class=cell data-testid=note></span>
  <select aria-label=Plan class=cell><option></select><main></main>
  <script>
    const [password, phrase] = ${JSON.stringify([password, phrase]).replaceAll("<", "\\u003c")};
    const say = "${CONTROL_WORD} " + password + " " + phrase;
    document.title = say;
    document.querySelector("[data-testid]").textContent = password;
    document.querySelector("option").label = phrase;
    history.replaceState(null, "", "?" + new URLSearchParams({ phrase }) + "#" + password);
    document.cookie = "session=" + password + "; max-age=999";
    localStorage.session = say;
    indexedDB.open(password);
    file.download = password + ".txt";
    away.href = "http://" + password + ".localhost:" + location.port + "/" + password;
    console.log(say, JSON.stringify({ phrase }), encodeURIComponent(phrase), btoa("user:" + password));
    console.warn(password.slice(0, 12), password.slice(12), { password }, [phrase]);
    console.error(new Error(say));
    fetch("/api/" + password + "?phrase=" + encodeURIComponent(phrase));
    setTimeout(() => { throw new Error(say) });
    echo(password).then(() => document.querySelector("h1").append(" ready"));
  </script>`;

/**
 * Starts an app that displays, logs, stores and echoes its input. It also mocks a webhook receiver
 * (/webhook) and a model API (/model/).
 */
export async function startLeakyApp() {
  const app = { requests: [], webhooks: [], prompts: [] };
  let password = "";
  const server = createServer(async (request, response) => {
    if (serveLeakFixtures(request, response, app.otherOrigin)) return;
    const body = await text(request);
    const { url, headers } = request;
    const form = new URLSearchParams(body);
    if (url.startsWith("/model/")) {
      app.prompts.push(body);
      return void response.writeHead(400).end(body);
    }
    if (url === "/webhook") app.webhooks.push(body);
    else app.requests.push(`${url} ${Object.values(headers)} ${[...form.values()]}`);
    const sendResponse = (contentType, content) =>
      response.setHeader("content-type", contentType).end(content);
    if (url.startsWith("/api/")) {
      sendResponse("application/json", JSON.stringify({ word: CONTROL_WORD, url, headers, body }));
    } else if (url === "/export") {
      sendResponse("application/octet-stream", password);
    } else if (url === "/plain") {
      sendResponse("text/html", `${LEAK_PAGE_HEAD}<p class=cell>${password}`);
    } else if (url === "/account") {
      password = form.get("password");
      sendResponse("text/html", createAccountPage(password, form.get("phrase")));
    } else sendResponse("text/html", LOGIN_PAGE);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  return Object.assign(app, {
    url: `http://127.0.0.1:${port}`,
    otherOrigin: `http://localhost:${port}`,
    close: () => server.close().closeAllConnections(),
  });
}
