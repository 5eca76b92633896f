// A scripted fake model server for both wire protocols. The responses follow the types of the
// providers' SDKs (ChatCompletion in openai-python, Message in anthropic-sdk-python).
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { ModelClient } from "../../src/engine/goals/model-client.ts";
import { Secret } from "../../src/secrets/secret.ts";

export const MODEL_NAME = "acme-mind-7b";
export const MODEL_KEY = "key-of-the-model-endpoint";

const PROTOCOLS = {
  "/v1/chat/completions": {
    isValidRequest: (headers, body) =>
      headers.authorization === `Bearer ${MODEL_KEY}` && body.messages[0].role === "system",
    getPrompt: (body) => body.messages[1].content,
    createResponse: (content) => ({
      id: "chatcmpl-1",
      object: "chat.completion",
      created: 1,
      model: MODEL_NAME,
      choices: [{ index: 0, finish_reason: "stop", message: { role: "assistant", content } }],
      usage: { prompt_tokens: 9, completion_tokens: 9, total_tokens: 18 },
    }),
  },
  "/v1/messages": {
    isValidRequest: (headers, body) =>
      headers["x-api-key"] === MODEL_KEY &&
      headers["anthropic-version"] &&
      body.max_tokens &&
      body.system,
    getPrompt: (body) => body.messages[0].content[0].text,
    createResponse: (content) => ({
      id: "msg_1",
      type: "message",
      role: "assistant",
      model: MODEL_NAME,
      content: [{ type: "text", text: content }],
      stop_reason: "end_turn",
      stop_sequence: null,
      usage: { input_tokens: 9, output_tokens: 9 },
    }),
  },
};

/** Returns a handler that sends an error response. Its body names the model, as real errors do. */
export const createErrorReply =
  (status: number, body = "") =>
  (response) =>
    response.writeHead(status, { "content-type": "application/json", "retry-after-ms": "1" }).end(
      body ||
        JSON.stringify({
          type: "error",
          error: { type: "api_error", message: `${MODEL_NAME} is down` },
        }),
    );

export async function startModelServer() {
  const server = createServer(async (request, response) => {
    const rawBody = await text(request);
    const protocol = PROTOCOLS[request.url];
    const body = JSON.parse(rawBody);
    if (body.model !== MODEL_NAME || !protocol?.isValidRequest(request.headers, body))
      return createErrorReply(400)(response);
    modelServer.transcript += rawBody;
    modelServer.prompts.push(JSON.parse(protocol.getPrompt(body)));
    // The last reply repeats indefinitely.
    const nextReply =
      modelServer.replies.length > 1 ? modelServer.replies.shift() : modelServer.replies[0];
    if (typeof nextReply === "function") return nextReply(response);
    const responseBody = protocol.createResponse(
      typeof nextReply === "string" ? nextReply : JSON.stringify(nextReply),
    );
    response
      .writeHead(200, { "content-type": "application/json" })
      .end(JSON.stringify(responseBody));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const modelServer = {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    replies: [],
    prompts: [],
    transcript: "",
    /** Resets the server to send `replies`, and returns a real `Model` client for it. */
    scriptReplies(replies, protocol = "openai") {
      Object.assign(modelServer, { replies: [...replies], prompts: [], transcript: "" });
      return new ModelClient({
        protocol,
        url: modelServer.url,
        name: MODEL_NAME,
        apiKey: new Secret("key", MODEL_KEY),
      });
    },
    close: () => server.close().closeAllConnections(),
  };
  return modelServer;
}
