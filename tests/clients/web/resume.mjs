// Streams a file of 4-channel float32 rows into a file of signals. At some chunks it asks, on standard
// output, for a fault, and waits for a line that says it has happened.
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Client } from "../../../clients/web/natgrad.js";

const [url, input, output] = process.argv.slice(2);
const samples = new Float32Array(new Uint8Array(readFileSync(input)).buffer);
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const stream = await (await new Client(url).create("js-resume", { kind: "ica", channels: 4 })).stream();

async function* chunks() {
  for (let k = 0; k * 400 < samples.length; k++) {
    if (k === 70) await stream.update({ frozen: true });
    if (k % 40 === 39) {
      console.log("now");
      await lines.next();
    }
    yield samples.subarray(k * 400, (k + 1) * 400);
  }
}

const signals = [];
for await (const out of stream.map(chunks()))
  signals.push(Buffer.from(out.arrays.signals.data.slice().buffer));
await stream.close();
writeFileSync(output, Buffer.concat(signals));
process.exit(); // Node would wait for the goodbye on the dead line.
