// A forge, a few registries and a model behind one token, on the lab's 127.0.0.11. It notes each request in $TOP/heard.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import zlib from "node:zlib";
import { WebSocketServer } from "ws";

const TOP = process.env.TOP;
const read = (name) => fs.readFileSync(`${TOP}/${name}`);
const identity = (name) => ({ key: read("server.key"), cert: read(`${name}.pem`) });

function tokenOf(request) {
  const header = request.headers["x-api-key"] ?? request.headers.authorization ?? "";
  const last = header.split(" ").pop();
  return header.startsWith("Basic ") ? Buffer.from(last, "base64").toString().split(":")[1] : last;
}

function git(request, response, path, query) {
  const env = { GIT_PROJECT_ROOT: TOP, GIT_HTTP_EXPORT_ALL: "1", REMOTE_USER: "user", PATH: process.env.PATH, PATH_INFO: path,
    QUERY_STRING: query, REQUEST_METHOD: request.method, CONTENT_TYPE: request.headers["content-type"] ?? "" };
  const backend = spawn("git", ["http-backend"], { env });
  request.pipe(backend.stdin);
  const chunks = [];
  backend.stdout.on("data", (chunk) => chunks.push(chunk)).on("end", () => {
    const output = Buffer.concat(chunks);
    const end = output.indexOf("\r\n\r\n");
    response.writeHead(200, Object.fromEntries(output.subarray(0, end).toString().split("\r\n").map((line) => line.split(": "))));
    response.end(output.subarray(end + 4));
  });
}

let held;
function serve(request, response) {
  const [path, query = ""] = request.url.split("?");
  const token = tokenOf(request);
  fs.appendFileSync(`${TOP}/heard`, `${request.method} ${path} HTTP/${request.httpVersion} port=${request.socket.remotePort} ${token}\n`);
  if (token !== read("token").toString().trim()) {
    request.resume();
    return response.writeHead(401, { "www-authenticate": 'Basic realm="forge"' }).end(`refused ${token}\n`);
  }

  if (path.includes(".git/")) return git(request, response, path, query);
  if (path.startsWith("/v1/")) {
    const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => !name.startsWith(":")));
    return request.pipe(http.request(`http://127.0.0.1:9000${request.url}`, { method: request.method, headers }, (answer) =>
      answer.pipe(response.writeHead(200, { "content-type": "text/event-stream" }))));
  }
  if (fs.statSync(`${TOP}/files${path}`, { throwIfNoEntry: false })?.isFile()) return response.end(read(`files${path}`));

  switch (path) {
    case "/upload": {
      const hash = createHash("sha256");
      return request.on("data", (chunk) => hash.update(chunk)).on("end", () => response.end(`${hash.digest("hex")}\n`));
    }
    // The second event is sent only once the client has shown that it has the first.
    case "/stream":
      held = response;
      return response.write("data: first\n\n");
    case "/release":
      held.end(`data: ${token}\n\n`);
      return response.end();
    case "/trailer":
      response.writeHead(200, `Hello ${token}`, { trailer: "echo", [token]: "name" }).addTrailers({ echo: token });
      return response.end("with a trailer\n");
    case "/broken":
      return response.write("a part", () => request.socket.destroy());
    // This ends with neither a length nor TLS's farewell.
    case "/old":
      return request.socket.write("HTTP/1.0 200 OK\r\n\r\nold\n", () => request.socket.destroy());
    case "/full":
      return response.writeHead(413).end("too large\n");
    case "/deflate":
      return response.writeHead(200, { "content-encoding": "deflate" }).end(zlib.deflateSync(token));
    case "/transfer":
      return response.writeHead(200, { "transfer-encoding": "gzip, chunked" }).end(zlib.gzipSync(token));
    case "/brotli":
      return response.writeHead(200, { "content-encoding": "br" }).end(zlib.brotliCompressSync(token));
    default:
      return response.writeHead(200, { "content-type": "application/json" }).end(`${JSON.stringify({ welcome: token })}\n`);
  }
}

const main = http2.createSecureServer({ ...identity("good"), allowHTTP1: true }, serve);
const sockets = https.createServer(identity("good"), serve).on("checkContinue", serve);
new WebSocketServer({ server: sockets, perMessageDeflate: { threshold: 0 } }).on("connection", (socket, request) => {
  const token = tokenOf(request);
  fs.appendFileSync(`${TOP}/heard`, `WEBSOCKET ${token}\n`);
  socket.on("message", (data) => socket.send(data));
  socket.send(token.slice(0, 10), { fin: false });
  socket.send(token.slice(10));
});
const servers = [[main, 443], [sockets, 444], [http.createServer(serve), 80], [http2.createServer(serve), 81],
  ...["stranger", "expired", "misnamed"].map((name, index) => [https.createServer(identity(name), serve), 8441 + index])];
await Promise.all(servers.map(([server, port]) => new Promise((ready) => server.listen(port, "127.0.0.11", ready))));

// The lab's script keeps this open for as long as it runs.
fs.createReadStream(`${TOP}/alive`).on("close", () => process.exit()).resume();
