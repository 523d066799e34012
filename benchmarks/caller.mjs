// The JavaScript client's median call, and a bare WebSocket's to the echo, in seconds. callers.py runs it.
import { readFileSync } from "node:fs";
import { Client } from "../clients/web/natgrad.js";

// Node compiles what is called often, so a script that has just started is slower than one that runs.
const WARMING_CALLS = 500;

const { url, echo_url, id, file, sizes, turns, seconds } = JSON.parse(process.argv[2]);
const values = new Float32Array(new Uint8Array(readFileSync(file)).buffer);
const stream = await new Client(url).learner(id).stream({ force: true });
const socket = new WebSocket(`${echo_url.replace("http", "ws")}/echo`);
socket.binaryType = "arraybuffer";
await new Promise((onopen, onerror) => Object.assign(socket, { onopen, onerror }));

const calls = [
  (chunk) => stream.process(chunk),
  (chunk) => new Promise((onmessage) => Object.assign(socket, { onmessage }).send(chunk)),
];

function* chunks(rows) {
  const size = rows * stream.ready.columns * (stream.ready.complex ? 2 : 1);
  for (let at = 0; ; at = (at + size) % values.length) yield values.subarray(at, at + size);
}

async function medians(source) {
  const times = calls.map(() => []);
  for (let turn = 0; turn < turns; turn++) {
    for (const [index, call] of calls.entries()) {
      const until = performance.now() + (1000 * seconds) / turns;
      do {
        const [chunk, began] = [source.next().value, performance.now()];
        await call(chunk);
        times[index].push((performance.now() - began) / 1000);
      } while (performance.now() < until);
    }
  }
  return times.map((taken) => taken.sort((a, b) => a - b)[taken.length >> 1]);
}

const warming = chunks(1);
for (let count = 0; count < WARMING_CALLS; count++) for (const call of calls) await call(warming.next().value);
const found = [];
for (const rows of sizes) found.push(await medians(chunks(rows)));
console.log(JSON.stringify(found));
socket.close();
await stream.close();
