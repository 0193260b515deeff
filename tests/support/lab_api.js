// The web server of lab_api.py: HTTP/2 and HTTP/1.1 on port 443, HTTP/1.1 alone on 8443, and plain HTTP on 80.
const {spawn} = require("child_process");
const crypto = require("crypto");
const fs = require("fs");
const zlib = require("zlib");

const [folder, token] = process.argv.slice(2);
const note = (event) => fs.appendFileSync(`${folder}/events`, JSON.stringify(event) + "\n");
const waiting = [];

function hasToken({headers: {authorization = ""}}) {
  const [scheme, value = ""] = authorization.split(" ");
  return scheme === "Basic" ? atob(value).endsWith(":" + token) : authorization.replace("Bearer ", "") === token;
}

function git(request, response, path, query) {
  const env = {
    PATH: process.env.PATH, GIT_PROJECT_ROOT: `${folder}/www`, GIT_HTTP_EXPORT_ALL: "1", REMOTE_USER: "tester",
    PATH_INFO: path, QUERY_STRING: query, REQUEST_METHOD: request.method, CONTENT_TYPE: request.headers["content-type"] ?? "",
  };
  const backend = spawn("git", ["http-backend"], {env});
  request.pipe(backend.stdin).on("error", () => {});
  const parts = [];
  backend.stdout.on("data", (part) => parts.push(part)).on("end", () => {
    const output = Buffer.concat(parts), end = output.indexOf("\r\n\r\n");
    response.setHeader("content-type", /Content-Type: (.*)/.exec(output.toString("latin1", 0, end))?.[1] ?? "text/plain");
    response.end(output.subarray(end + 4));
  });
}

const routes = {
  // These repeat the Authorization header.
  echo(request, response, said) {
    response.setHeader("x-said", said);
    response.end(JSON.stringify({said, base64: btoa(said), url: encodeURIComponent(said)}));
  },
  split(request, response, said) {
    response.write(said.slice(0, -9));
    setTimeout(() => response.end(said.slice(-9) + " end"), 120);
  },
  trailer(request, response, said) {
    response.write("body");
    response.addTrailers({"x-said": said});
    response.end();
  },
  gzip(request, response, said) {
    response.setHeader("content-encoding", "gzip");
    response.end(zlib.gzipSync(said));
  },
  redirect(request, response) {
    response.writeHead(302, {location: "https://second.test/hello"}).end();
  },
  // This one ends only when /release is asked for.
  events(request, response) {
    response.writeHead(200, {"content-type": "text/event-stream"}).write("data: first\n\nno newline");
    waiting.push(response);
  },
  release(request, response) {
    for (const stream of waiting.splice(0)) stream.end("data: last\n\n");
    response.end();
  },
  digest(request, response) {
    const hash = crypto.createHash("sha256");
    request.on("data", (part) => hash.update(part)).on("end", () => {
      const digest = hash.digest("hex");
      note({kind: "upload", digest});
      response.end(digest);
    });
  },
  cut(request, response) {
    response.write("half", () => (request.stream ? request.stream.destroy(new Error()) : request.socket.destroy()));
  },
};

function serve(request, response) {
  const {method, url, headers, httpVersion} = request;
  note({kind: "http", method, path: url, version: httpVersion, headers: {host: headers[":authority"], ...headers}});
  const [path, query = ""] = url.split("?");
  if (path.startsWith("/private/") && !hasToken(request)) {
    return response.writeHead(401, {"www-authenticate": 'Basic realm="lab"'}).end();
  }
  if (path.includes(".git/")) return git(request, response, path, query);
  const route = routes[path.split("/").pop()];
  if (route) return route(request, response, headers.authorization ?? "");
  if (method !== "GET" && method !== "HEAD") return request.resume().on("end", () => response.end("{}"));
  const isFolder = path.endsWith("/");
  fs.readFile(`${folder}/www${decodeURIComponent(path)}${isFolder ? "index.html" : ""}`, (error, content) => {
    if (error && !path.endsWith("hello")) return response.writeHead(404).end();
    content ??= Buffer.from("hello");
    response.writeHead(200, {"content-length": content.length, ...(isFolder && {"content-type": "text/html"})});
    response.end(method === "HEAD" ? undefined : content);
  });
}

// It sends the Authorization header as one message in two frames, and then repeats each short message.
function serveWebSocket(request, socket) {
  note({kind: "http", method: request.method, path: request.url, headers: request.headers});
  const key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  const accept = crypto.createHash("sha1").update(key).digest("base64");
  socket.cork();
  socket.write(`HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`);
  const send = (first, payload) => socket.write(Buffer.concat([Buffer.of(first, payload.length), Buffer.from(payload)]));
  const said = request.headers.authorization;
  send(0x01, said.slice(0, 15));
  send(0x80, said.slice(15));
  socket.uncork();
  socket.on("error", () => {}).on("data", (frame) => send(frame[0], frame.subarray(6).map((byte, at) => byte ^ frame[2 + (at % 4)])));
}

process.on("uncaughtException", () => {}); // clients are cut off on purpose
const keys = {key: fs.readFileSync(`${folder}/key.pem`), cert: fs.readFileSync(`${folder}/cert.pem`)};
const servers = {
  443: require("http2").createSecureServer({...keys, allowHTTP1: true}, serve),
  8443: require("https").createServer(keys, serve),
  80: require("http").createServer(serve),
};
const listening = Object.entries(servers).map(([port, server]) => new Promise((done) => server.on("upgrade", serveWebSocket).listen(port, done)));
Promise.all(listening).then(() => console.log("ready"));
process.stdin.resume().on("end", () => process.exit());
