// The client against a real server with the toy kinds. test_javascript.py starts both.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { Client, ConnectionLost } from "../../../clients/web/natgrad.js";

const { NATGRAD_URL, NATGRAD_TOKEN, NATGRAD_VIEWER_TOKEN } = process.env;
const client = new Client(NATGRAD_URL, { token: NATGRAD_TOKEN });
let count = 0;
const create = (settings) => client.create(`js-${count++}`, { kind: "summer", channels: 2, ...settings });
const signals = (result) => [...result.arrays.signals.data];
const REFUSED = -1e6;

async function streaming(settings, work) {
  const learner = await create(settings);
  const stream = await learner.stream();
  await work(stream, learner).finally(() => stream.close());
  return learner;
}

test("a learner's whole life", async () => {
  const learner = await streaming({}, async (stream) => {
    const out = await stream.process(
      [
        [1, 2],
        [3, null],
      ],
      { gap: true },
    );
    assert.deepEqual(
      [signals(out), out.arrays.signals.shape, out.events[0].code],
      [[1, 2, 4, NaN], [2, 2], "gap"],
    );
    assert.equal((await stream.update({ gain: 2 })).effective_at, 2);
    assert.deepEqual(signals(await stream.process(Int16Array.of(1, 1))), [10, 6]);
  });
  assert.equal((await learner.info()).durable, 3);
  assert.deepEqual([...(await learner.weights()).memory.data], [5, 3]);
  assert.equal((await learner.trace()).points.at(-1).position, 3);
  const copy = await client.restore("js-copy", await learner.snapshot());
  assert.equal((await copy.update({ gain: 3 })).effective_at, 3);
  assert.equal((await copy.reset()).position, 0);
  assert.ok((await client.learners()).some(({ id }) => id === "js-copy"));
  await copy.delete();
  await assert.rejects(copy.stream(), { code: "not_found" });
  assert.ok((await client.kinds()).ica.required.includes("channels"));
});

test("complex samples, I/Q, decimation and flush", () =>
  streaming({ kind: "radio", channels: 1 }, async (stream) => {
    await assert.rejects(stream.process([[[1, 2, 3]], [[4]]]), /row 0, column 0: expected \[re, im\]/);
    await stream.process([[[1, -1]], [2]]);
    await stream.process(Uint8Array.of(128, 127, 0, 0));
    const out = await stream.process(Float32Array.of(5, 6, 0, 0));
    assert.deepEqual([signals(out), out.outputStart, out.arrays.signals.dtype], [[1, -1], 2, "complex64"]);
    assert.deepEqual(signals(await stream.flush()), [0.5, -0.5, 5, 6]);
  }));

test("calls that are not awaited keep their order, however many, and the buffer may be reused", () =>
  streaming({ channels: 1 }, async (stream) => {
    const buffer = new Float32Array(1);
    const outs = Array.from({ length: 2500 }, (_, k) => stream.process(buffer.fill(k + 1)));
    assert.deepEqual(
      (await Promise.all(outs)).map((out) => signals(out)[0]),
      outs.map((_, k) => ((k + 1) * (k + 2)) / 2),
    );
  }));

for (const [name, bad] of [
  ["the server", [[REFUSED]]],
  ["the client", [[1, 2]]],
]) {
  test(`a chunk in map that ${name} refuses comes after the results before it, and nothing later is learned`, () =>
    streaming({ channels: 1 }, async (stream) => {
      const seen = [];
      await assert.rejects(
        async () => {
          for await (const out of stream.map([[[1]], [[1]], bad, ...Array(40).fill([[1]])]))
            seen.push(...signals(out));
        },
        { code: "bad_chunk" },
      );
      assert.deepEqual([seen, signals(await stream.process([[1]]))], [[1, 2], [3]]);
    }));
}

test("refusals name their cause", () =>
  streaming({}, async (stream, learner) => {
    await assert.rejects(stream.process(Float32Array.of(1, 2, 3)), /3 numbers are no whole rows of 2/);
    await assert.rejects(stream.process([[1, "2"]]), /row 0, column 1: expected a number or null/);
    await assert.rejects(stream.process([[[1], 2]]), /row 0, column 0/);
    await assert.rejects(stream.update({ gane: 1 }), { code: "bad_config" });
    await assert.rejects(learner.stream(), { code: "writer_attached" });
    assert.throws(() => client.learner("../x"), { code: "bad_id" });
    await assert.rejects(new Client(NATGRAD_URL).learner(learner.id).stream(), { code: "unauthorized" });
    const viewer = new Client(NATGRAD_URL, { token: NATGRAD_VIEWER_TOKEN });
    await assert.rejects(viewer.learner(learner.id).stream(), { code: "forbidden" });
    await learner.reset({ force: true });
    await assert.rejects(stream.process([[1, 2]]), { code: "displaced" });
  }));

test("an absent server is named", async () => {
  const gone = createServer();
  await once(gone.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${gone.address().port}`;
  await once(gone.close(), "close");
  await assert.rejects(new Client(url).learners(), ConnectionLost);
});

test("a viewer sees the input, and is told of a deletion", async () => {
  const learner = await create({});
  const next = {};
  const coming = (name) => new Promise((resolve) => (next[name] = resolve));
  const [state, result, problem] = ["onState", "onResult", "onProblem"].map(coming);
  learner.watch(next);
  assert.equal((await state).id, learner.id);
  const stream = await learner.stream();
  await stream.process([[7, 8]]);
  assert.deepEqual([...(await result).arrays.input.data], [7, 8]);
  await stream.close();
  await learner.delete();
  assert.equal((await problem).code, "not_found");
});
