// Runs the checks of lib.rs against a loopback server. The argument is the module that wasm-bindgen wrote.
const http = require("node:http");

// A path is a script of replies, whose last repeats: a status, "hang", "reset", "cut" in its body, or "dated" for a 503 with a date to come back.
const requests = new Map();
const server = http.createServer((request, response) => {
  const script = request.url.split("/").pop().split(",");
  requests.set(request.url, (requests.get(request.url) ?? 0) + 1);
  const reply = script[Math.min(requests.get(request.url), script.length) - 1];
  if (reply === "dated") response.writeHead(503, { "retry-after": new Date(Date.now() + 2000).toUTCString() }).end();
  else if (reply === "reset") request.socket.destroy();
  else if (reply === "cut") response.writeHead(200, { "content-length": 9 }).write("half", () => request.socket.destroy());
  else if (reply !== "hang") response.writeHead(Number(reply)).end(reply);
});

globalThis.url = (path) => `http://127.0.0.1:${server.address().port}/${path}`;
globalThis.get = async (path) => {
  const response = await fetch(url(path));
  return `${response.status} ${response.headers.get("retry-after") ?? ""}`;
};
globalThis.delay = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

server.listen(0, "127.0.0.1", async () => {
  await require(process.argv[2]).check_all();
  console.log("all checks passed");
  process.exit(0);
});
