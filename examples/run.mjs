// Cordon from Node, through one `cordon batch`.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const batch = spawn("cordon", ["batch", "--timeout", "1m"], { stdio: ["pipe", "pipe", "inherit"] });
const waiting = new Map();
let lastId = 0;

createInterface({ input: batch.stdout }).on("line", (line) => {
  const reply = JSON.parse(line);
  waiting.get(reply.id).resolve(reply);
  waiting.delete(reply.id);
});
batch.on("close", (status) => {
  for (const { reject } of waiting.values()) reject(new Error(`cordon exited with ${status}`));
});

function run(request) {
  const id = ++lastId;
  batch.stdin.write(JSON.stringify({ ...request, id }) + "\n");
  return new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
}

const reply = await run({ command: ["tr", "a-z", "A-Z"], stdin: "hello\n" });
process.stdout.write(`${reply.outcome.kind}: ${reply.stdout}`);
batch.stdin.end();
