/**
 * The natgrad client for browsers and Node: REST, binary streams that resume, and watching.
 * @module
 */

/** @typedef {Float32Array | Float64Array | Int8Array | Uint8Array | Int16Array | Uint16Array | Int32Array | Uint32Array} Numbers */
/** @typedef {{dtype: string, shape: number[], data: Numbers}} NDArray Values in row order; a complex one is re, then im. */
/** @typedef {Numbers | (number | null | number[])[][]} Chunk Values in row order, or one list for each row. */
/** @typedef {{row: number, code: string, message: string, data: Record<string, any>}} Event */
/**
 * @typedef {object} Result
 * @property {number} start The stream index of the chunk's first row.
 * @property {number} outputStart That of the first row of `signals`.
 * @property {number} position Rows processed.
 * @property {number} durable Rows that would survive a crash.
 * @property {number} incarnation
 * @property {Event[]} events
 * @property {Record<string, NDArray>} arrays `signals`, `eta` and whatever else the learner gives.
 */
/** @typedef {{id: string, kind: string, incarnation: number, position: number, durable: number, status: string, streaming: boolean}} Summary */
/** @typedef {Summary & {config: Record<string, any>, eta: number, health: Record<string, any>, columns: number, complex: boolean, outputs: string[], delay: number, decimation: number, storage_problem: string | null}} Info */
/** @typedef {Info & {protocol: number, max_message_bytes: number, max_unconfirmed_bytes: number, max_unconfirmed_chunks: number}} Ready */
/** @typedef {{effective_at: number, config: Record<string, any>, outputs: string[]}} Updated */
/** @typedef {{points: {position: number, eta: number, status: string, health: Record<string, any>}[], events: Event[]}} Trace */
/** @typedef {Record<string, string | number | boolean | string[] | undefined>} Query */

/** A request that was not carried out. */
export class Refusal extends Error {
  /** @param {{code: string, message: string, position?: number}} error */
  constructor({ code, message, position }) {
    super(message);
    this.name = "Refusal";
    this.code = code;
    this.position = position;
  }
}

/** The server could not be reached, went away, or did not answer in time. */
export class ConnectionLost extends Error {
  name = "ConnectionLost";
}

// ---- Frames. docs/protocol.md has the layout.

const REQUEST_HEADER = 40;
const RESULT_HEADER = 48;
const ARRAY_HEADER = 16;
const [VERSION, CHUNK, FLUSH] = [1, 1, 3];
/** By code: the name, the typed array, and its elements for each value. @type {Record<number, [string, any, number]>} */
const DTYPES = {
  1: ["float32", Float32Array, 1],
  2: ["float64", Float64Array, 1],
  3: ["int16", Int16Array, 1],
  4: ["int32", Int32Array, 1],
  5: ["complex64", Float32Array, 2],
  6: ["complex128", Float64Array, 2],
  7: ["int8", Int8Array, 1],
  8: ["uint8", Uint8Array, 1],
  9: ["uint16", Uint16Array, 1],
  10: ["uint32", Uint32Array, 1],
  11: ["int64", BigInt64Array, 1],
  12: ["uint64", BigUint64Array, 1],
  13: ["float16", Uint16Array, 1],
  14: ["bool", Uint8Array, 1],
  32: ["iq8", Int8Array, 2],
  33: ["iqu8", Uint8Array, 2],
  34: ["iq16", Int16Array, 2],
};
const CODES = Object.keys(DTYPES).map(Number);
const utf8 = new TextDecoder();

/** @param {number} bytes */
const padded = (bytes) => Math.ceil(bytes / 8) * 8;
/** @param {string} message */
const badChunk = (message) => new Refusal({ code: "bad_chunk", message });
/** @param {unknown} value @returns {value is number | null} */
const isReal = (value) => typeof value === "number" || value === null;

/** @param {Chunk} chunk @param {Ready} learner @returns {Numbers} */
function flatten(chunk, { columns, complex }) {
  if (!Array.isArray(chunk)) return chunk;
  const values = new Float64Array(chunk.length * columns * (complex ? 2 : 1));
  let filled = 0;
  for (const [index, row] of chunk.entries()) {
    if (row?.length !== columns) {
      throw badChunk(`expected rows of ${columns} values; row ${index} has ${row?.length ?? "no list"}`);
    }
    for (let column = 0; column < columns; column++) {
      const value = row[column];
      const isPair = complex && Array.isArray(value) && value.length === 2;
      const re = isPair ? value[0] : value;
      const im = isPair ? value[1] : 0;
      if (!isReal(re) || !isReal(im)) {
        const wanted = `${complex ? "[re, im], " : ""}a number or null`;
        throw badChunk(`row ${index}, column ${column}: expected ${wanted}`);
      }
      values[filled++] = re ?? NaN;
      if (complex) values[filled++] = im ?? NaN;
    }
  }
  return values;
}

/** A frame with a copy of the samples. Its row indices are filled in later. @param {Chunk} chunk @param {Ready} learner @param {boolean} gap */
function encodeChunk(chunk, learner, gap) {
  const data = flatten(chunk, learner);
  const parts = learner.complex ? 2 : 1;
  const code = CODES.find((each) => data instanceof DTYPES[each][1] && DTYPES[each][2] === parts);
  if (!code)
    throw badChunk(
      `cannot send ${data?.constructor?.name} as ${learner.complex ? "complex" : "real"} samples`,
    );
  const rows = data.length / (learner.columns * parts);
  if (!Number.isInteger(rows))
    throw badChunk(`${data.length} numbers are no whole rows of ${learner.columns * parts}`);
  if (REQUEST_HEADER + data.byteLength > learner.max_message_bytes) {
    const message = `a message may have up to ${learner.max_message_bytes} bytes; split the chunk`;
    throw new Refusal({ code: "too_large", message });
  }
  const frame = new Uint8Array(REQUEST_HEADER + data.byteLength);
  frame.set([VERSION, CHUNK, code, Number(gap)]);
  frame.set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength), REQUEST_HEADER);
  const header = new DataView(frame.buffer);
  header.setUint32(4, rows, true);
  header.setUint32(8, learner.columns, true);
  header.setBigUint64(32, BigInt(learner.incarnation), true);
  return { frame, header, rows };
}

/** The arrays are views of the frame. @param {ArrayBuffer} frame @returns {Result} */
function decodeResult(frame) {
  const view = new DataView(frame);
  const [start, outputStart, position, durable, incarnation] = [8, 16, 24, 32, 40].map((at) =>
    Number(view.getBigInt64(at, true)),
  );
  /** @type {Record<string, NDArray>} */
  const arrays = {};
  let offset = RESULT_HEADER;
  for (let left = view.getUint16(2, true); left > 0; left--) {
    const [dtype, Type, parts] = DTYPES[view.getUint8(offset)];
    const shape = Array.from({ length: view.getUint8(offset + 1) }, (_, axis) =>
      view.getUint32(offset + 4 + 4 * axis, true),
    );
    const name = new Uint8Array(frame, offset + ARRAY_HEADER, view.getUint16(offset + 2, true));
    offset += ARRAY_HEADER + padded(name.length);
    const data = new Type(
      frame,
      offset,
      shape.reduce((size, length) => size * length, parts),
    );
    arrays[utf8.decode(name)] = { dtype, shape, data };
    offset += padded(data.byteLength);
  }
  const events = offset < frame.byteLength ? JSON.parse(utf8.decode(new Uint8Array(frame, offset))) : [];
  return { start, outputStart, position, durable, incarnation, events, arrays };
}

// ---- Connections.

/** After one of these, the same request may well succeed. */
const PASSING = ["not_ready", "server_full", "storage_failed", "moved"];
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [20, 300];
/** Scripts see no pings, so this long without a message that is due marks a dead connection. */
const SILENCE_MS = 4000;

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
/** @param {unknown} error */
const mayPass = (error) =>
  error instanceof ConnectionLost || (error instanceof Refusal && PASSING.includes(error.code));
/** @param {Uint8Array} bytes */
const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
/** Typed arrays among settings go as lists. @param {unknown} value */
const toJson = (value) =>
  JSON.stringify(value, (_, part) =>
    ArrayBuffer.isView(part) ? Array.from(/** @type {Numbers} */ (part)) : part,
  );

/** A WebSocket whose messages are awaited one by one. */
class Link {
  /** @type {any[]} */ #inbox = [];
  /** @type {ConnectionLost | null} */ #closed = null;
  #wake = () => {};
  #socket;

  /** @param {WebSocket} socket */
  constructor(socket) {
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => {
      this.#inbox.push(typeof data === "string" ? JSON.parse(data) : decodeResult(data));
      this.#wake();
    };
    socket.onerror = () => this.close("the connection failed");
    socket.onclose = ({ code, reason }) => this.close(`the server closed the socket: ${code} ${reason}`);
  }

  /** A closed socket is left for `receive` to report. @param {string | Uint8Array<ArrayBuffer>} message */
  send(message) {
    if (!this.#closed) this.#socket.send(message);
  }

  /** @param {number} patience in ms */
  async receive(patience) {
    if (!this.#inbox.length && !this.#closed) {
      const timer = setTimeout(
        () => this.close(`the server has not answered for ${patience / 1000} s`),
        Math.min(patience, 2 ** 31 - 1),
      );
      await new Promise((resolve) => (this.#wake = () => resolve(null)));
      clearTimeout(timer);
    }
    if (!this.#inbox.length) throw this.#closed;
    return this.#inbox.shift();
  }

  close(why = "the stream is closed") {
    if (this.#closed) return;
    this.#closed = new ConnectionLost(why);
    this.#socket.close();
    this.#wake();
  }
}

/** The address, the token and the time-out, and the two ways to use them. */
class Endpoint {
  #token;
  #WebSocket;

  /** @param {string} url @param {{token?: string | null, timeout?: number, WebSocket?: any}} options */
  constructor(url, { token, timeout = 120, WebSocket = globalThis.WebSocket }) {
    this.url = url.replace(/\/+$/, "");
    this.timeoutMs = timeout * 1000;
    this.#token = token;
    this.#WebSocket = WebSocket;
  }

  /** @param {string} method @param {string} path @param {Query} query @param {any} [body] */
  async request(method, path, query = {}, body = undefined) {
    const headers = new Headers(this.#token ? { Authorization: `Bearer ${this.#token}` } : {});
    const signal = Number.isFinite(this.timeoutMs) ? AbortSignal.timeout(this.timeoutMs) : null;
    const response = await fetch(this.#address(path, query), { method, headers, body, signal }).catch(
      (cause) => {
        throw new ConnectionLost(`no answer from a natgrad server at ${this.url}`, { cause });
      },
    );
    if (response.ok) return response;
    const error = await response.json().catch(() => null);
    throw error?.type === "error"
      ? new Refusal(error)
      : new ConnectionLost(`${this.url} answered with HTTP ${response.status}`);
  }

  /** @param {string} method @param {string} path @param {Query} query @param {any} [body] */
  async json(method, path, query = {}, body = undefined) {
    return (await this.request(method, path, query, body)).json();
  }

  /** A link, and the server's first message on it. @param {string} path @param {Query} query @returns {Promise<[Link, any]>} */
  async connect(path, query) {
    if (!this.#WebSocket)
      throw new TypeError("there is no WebSocket: use Node 22, or pass the class as an option");
    const token = this.#token ? [`natgrad.token.${hex(new TextEncoder().encode(this.#token))}`] : [];
    const link = new Link(
      new this.#WebSocket(this.#address(path, query).replace(/^http/, "ws"), ["natgrad", ...token]),
    );
    const greeting = await link.receive(this.timeoutMs).catch(async (error) => {
      await this.request("GET", "/v1/learners", { limit: 1 }); // A script cannot read why a handshake was denied.
      throw error;
    });
    if (greeting.type !== "error") return [link, greeting];
    link.close();
    throw new Refusal(greeting);
  }

  /** @param {string} path @param {Query} query */
  #address(path, query) {
    const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== false);
    return `${this.url}${path}${given.length ? "?" : ""}${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
  }
}

// ---- The stream.

/** Input is kept until it is durable. With this much, the stream waits for that. */
const KEPT_BYTES = 2 ** 28;
/** What keeping a chunk costs, beside its frame. */
const KEEPING_BYTES = 200;
/** Room in the server's record for empty chunks, which no row confirms. */
const EMPTY_CHUNKS = 64;
const FLUSH_FRAME = Uint8Array.from({ length: REQUEST_HEADER }, (_, index) => [VERSION, FLUSH][index] ?? 0);

/** @typedef {{message: string | Uint8Array<ArrayBuffer>, start?: number, reply: Promise<any> | null, settle: ((reply: any) => void) | null}} Sent */

/** The one writer of a learner. Calls take effect in the order in which they are made, awaited or not. */
export class Stream {
  /** Rows that are known to survive a crash of the server. */
  durable;
  /** The server answers in order. `settle` is null for a chunk that is only being sent again. @type {Sent[]} */
  #unanswered = [];
  /** Answered, but not durable. @type {Sent[]} */
  #kept = [];
  #keptBytes = 0;
  /** @type {unknown} */ #failure = null;
  /** @type {Promise<unknown>} */ #turn = Promise.resolve();
  #reading = false;
  #sent;
  #answered;
  #link;
  #reconnect;
  #timeoutMs;

  /** Use `Learner.stream`. @param {any} link @param {Ready} ready @param {(query: Query) => Promise<[any, Ready]>} reconnect @param {number} timeoutMs */
  constructor(link, ready, reconnect, timeoutMs) {
    /** The server's greeting: the learner as it was when the stream opened. */
    this.ready = ready;
    this.durable = ready.durable;
    this.#sent = this.#answered = ready.position;
    this.#link = /** @type {Link} */ (link);
    this.#reconnect = reconnect;
    this.#timeoutMs = timeoutMs;
  }

  /** The rows whose results have come. */
  get position() {
    return this.#answered;
  }

  /**
   * The samples are copied at once. For a complex learner they are re, im pairs, or a radio's integer I/Q.
   * @param {Chunk} chunk
   * @param {{gap?: boolean}} options `gap` says that rows were lost before this chunk.
   * @returns {Promise<Result>}
   */
  async process(chunk, { gap = false } = {}) {
    return this.#submit(encodeChunk(chunk, this.ready, gap));
  }

  /**
   * The result of each chunk, in order, with up to `window` in flight. After an error nothing more is learned.
   * @param {Iterable<Chunk> | AsyncIterable<Chunk>} chunks
   * @returns {AsyncGenerator<Result, void>}
   */
  async *map(chunks, { window = 16 } = {}) {
    /** @type {Promise<Result>[]} */
    const flight = [];
    const run = { refused: false };
    const source = (async function* () {
      yield* chunks;
    })();
    try {
      while (!run.refused) {
        try {
          const next = await source.next();
          if (next.done) break;
          flight.push(this.#submit(encodeChunk(next.value, this.ready, false), run));
        } catch (error) {
          flight.push(Promise.reject(error));
          break;
        } finally {
          flight.at(-1)?.catch(() => {}); // It is awaited in its turn.
        }
        if (flight.length >= window) yield await /** @type {Promise<Result>} */ (flight.shift());
      }
      for (const result of flight) yield await result;
    } finally {
      await source.return();
      await Promise.allSettled(flight);
    }
  }

  /** Change live settings, exactly between the chunks so far and the next. @param {Record<string, any>} settings @returns {Promise<Updated>} */
  update(settings) {
    const message = toJson({ type: "update", settings });
    return this.#inTurn(() => this.#send(message));
  }

  /** The last `delay` rows, as if silence followed. The learner stays as it is. @returns {Promise<Result>} */
  flush() {
    return this.#inTurn(() => this.#send(FLUSH_FRAME));
  }

  /** Wait until all rows so far are durable. @returns {Promise<number>} How many that is. */
  async sync() {
    return (await this.#inTurn(() => this.#sync())).durable;
  }

  /** Wait until all that was sent is durable, then leave the learner free for another writer. */
  async close() {
    try {
      if (!this.#failure) await this.sync();
    } catch (error) {
      const superseded =
        error instanceof Refusal && ["displaced", "not_found", "wrong_incarnation"].includes(error.code);
      if (!superseded) throw error;
    } finally {
      this.#fail(new ConnectionLost("the stream is closed"));
    }
  }

  /** @template T @param {() => Promise<T>} work @returns {Promise<T>} */
  #inTurn(work) {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  #sync() {
    return this.#send(toJson({ type: "sync", confirmed: this.#answered }));
  }

  /** @param {ReturnType<typeof encodeChunk>} chunk @param {{refused: boolean}} run Chunks that stand or fall together. @returns {Promise<Result>} */
  async #submit({ frame, header, rows }, run = { refused: false }) {
    const { reply } = await this.#inTurn(async () => {
      if (this.#keptBytes > KEPT_BYTES) await this.#sync();
      while (this.#isTooFarAhead(frame.length))
        await this.#unanswered.find((sent) => sent.settle)?.reply?.catch(() => {});
      if (run.refused) throw new Refusal({ code: "hole", message: "an earlier chunk was refused" });
      const start = this.#unanswered.length ? this.#sent : this.#answered;
      header.setBigInt64(16, BigInt(start), true);
      header.setBigInt64(24, BigInt(this.#answered), true);
      this.#sent = start + rows;
      const reply = this.#send(frame, start);
      reply.catch(() => (run.refused = true));
      return { reply };
    });
    return reply;
  }

  /** The server keeps unconfirmed results for a resume, up to its limits. @param {number} bytes */
  #isTooFarAhead(bytes) {
    const ahead = this.#unanswered.filter((sent) => sent.settle);
    const total = ahead.reduce(
      (sum, sent) => sum + sent.message.length,
      bytes + EMPTY_CHUNKS * REQUEST_HEADER,
    );
    return (
      ahead.length > 0 &&
      (total > this.ready.max_unconfirmed_bytes ||
        ahead.length + EMPTY_CHUNKS >= this.ready.max_unconfirmed_chunks)
    );
  }

  /** @param {Sent["message"]} message @param {number} [start] @returns {Promise<any>} */
  #send(message, start) {
    if (this.#failure) return Promise.reject(this.#failure);
    /** @type {Sent["settle"]} */
    let settle = null;
    const reply = new Promise(
      (resolve, reject) => (settle = (value) => (value instanceof Error ? reject(value) : resolve(value))),
    );
    if (!this.#unanswered.length && start === undefined) this.#sent = this.#answered;
    this.#unanswered.push({ message, start, reply, settle });
    this.#link.send(message);
    if (!this.#reading) this.#read();
    return reply;
  }

  /** Hands out replies until none is due, over as many connections as it takes. */
  async #read() {
    this.#reading = true;
    let [since, troubles] = [performance.now(), 0];
    for (let broken = false; this.#unanswered.length;) {
      try {
        if (broken) await this.#resume();
        broken = false;
        // A heavy chunk or a slow line is silent too, so each try is more patient.
        this.#deliver(await this.#link.receive(Math.min(this.#timeoutMs, SILENCE_MS * (1 + troubles))));
        [since, troubles] = [performance.now(), 0];
      } catch (error) {
        this.#link.close();
        if (!mayPass(error)) this.#fail(error);
        else if (performance.now() - since < this.#timeoutMs)
          await sleep(Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * (troubles++) ** 2));
        else
          this.#fail(
            new ConnectionLost(
              `${/** @type {Error} */ (error).message} (rows before ${this.durable} are durable)`,
            ),
          );
        broken = true;
      }
    }
    this.#reading = false;
  }

  /** Connect again, and send whatever the server lacks or has not answered. */
  async #resume() {
    const [link, { position }] = await this.#reconnect({
      incarnation: this.ready.incarnation,
      confirmed: this.#answered,
    });
    this.#link = link;
    if (position < this.durable) {
      const message = `the server is back at row ${position}, though it had called ${this.durable} durable`;
      throw new Refusal({ code: "hole", message, position });
    }
    const answered = [...this.#kept, ...this.#unanswered.filter((sent) => !sent.settle)];
    this.#unanswered = [
      ...answered.filter((sent) => Number(sent.start) >= position),
      ...this.#unanswered.filter((sent) => sent.settle),
    ];
    this.#keepOnly(answered.filter((sent) => Number(sent.start) < position));
    for (const sent of this.#unanswered) link.send(sent.message);
  }

  /** @param {any} message */
  #deliver(message) {
    const [sent] = this.#unanswered;
    const reply = message.type === "error" ? new Refusal(message) : message;
    if (reply instanceof Refusal && (!sent.settle || ["displaced", "internal"].includes(reply.code)))
      throw reply;
    this.#unanswered.shift();
    if (message.arrays && sent.start !== undefined) {
      this.#answered = Math.max(this.#answered, message.position);
      this.#kept.push(sent);
      this.#keptBytes += sent.message.length + KEEPING_BYTES;
    }
    if (message.type === "updated" || message.type === "synced") {
      this.durable = this.#answered;
      this.#keepOnly([]);
    } else if (message.arrays && Math.min(message.durable, this.#answered) > this.durable) {
      this.durable = Math.min(message.durable, this.#answered);
      this.#keepOnly(this.#kept.filter((kept) => Number(kept.start) >= this.durable));
    }
    sent.settle?.(reply);
    sent.settle = null;
    sent.reply = null; // A kept chunk must not keep its result.
  }

  /** @param {Sent[]} chunks */
  #keepOnly(chunks) {
    this.#kept = chunks;
    this.#keptBytes = chunks.reduce((sum, sent) => sum + sent.message.length + KEEPING_BYTES, 0);
  }

  /** @param {unknown} error */
  #fail(error) {
    this.#failure ??= error;
    this.#link.close();
    this.#keepOnly([]);
    for (const sent of this.#unanswered.splice(0)) sent.settle?.(error);
  }
}

// ---- Learners.

/** A learner on a server. A method's `force` ends the stream that is writing to it, if any. */
export class Learner {
  #endpoint;
  #path;

  /** Use `Client.learner`. @param {any} endpoint @param {string} id */
  constructor(endpoint, id) {
    this.id = id;
    this.#endpoint = /** @type {Endpoint} */ (endpoint);
    this.#path = pathOf(id);
  }

  /** Become the learner's writer. @param {{outputs?: string[], force?: boolean}} options */
  async stream({ outputs, force } = {}) {
    const writer = hex(crypto.getRandomValues(new Uint8Array(12)));
    const connect = (/** @type {Query} */ query) =>
      this.#endpoint.connect(`${this.#path}/stream`, { writer, outputs, ...query });
    const [link, ready] = await connect({ force });
    return new Stream(link, ready, connect, this.#endpoint.timeoutMs);
  }

  /**
   * View the stream, thinned to `rate` rows a second. It reconnects until it is closed or refused for good.
   * @param {{rate?: number, outputs?: string[], onState?: (state: Info) => void, onResult?: (result: Result) => void, onProblem?: (error: Error) => void}} options
   */
  watch({ rate, outputs, onState, onResult, onProblem } = {}) {
    /** @type {Link | undefined} */
    let link;
    let open = true;
    (async () => {
      while (open) {
        try {
          let message;
          [link, message] = await this.#endpoint.connect(`${this.#path}/watch`, { rate, outputs });
          for (; open; message = await link.receive(SILENCE_MS)) {
            if (message.type === "error") throw new Refusal(message);
            (message.arrays ? onResult : onState)?.(message);
          }
        } catch (error) {
          if (open) onProblem?.(/** @type {Error} */ (error));
          open &&= mayPass(error);
        }
        link?.close();
        if (open) await sleep(3 * LONGEST_PAUSE_MS);
      }
    })();
    return {
      close() {
        open = false;
        link?.close();
      },
    };
  }

  /** @returns {Promise<Info>} */
  info() {
    return this.#endpoint.json("GET", this.#path);
  }

  /** Change live settings. The answer says from which row. @param {Record<string, any>} changes @returns {Promise<Updated>} */
  update(changes) {
    return this.#endpoint.json("PATCH", this.#path, {}, toJson(changes));
  }

  /** A bounded history of the learning rate, health and events. @returns {Promise<Trace>} */
  trace() {
    return this.#endpoint.json("GET", `${this.#path}/trace`);
  }

  /** The learned arrays, by name. @returns {Promise<Record<string, NDArray>>} */
  async weights() {
    const answer = await this.#endpoint.json("GET", `${this.#path}/weights`);
    const arrays = Object.entries(answer.arrays).map(([name, { dtype, shape }]) => {
      const Type = /** @type {any} */ (
        ["float32", "complex64"].includes(dtype) ? Float32Array : Float64Array
      );
      return [
        name,
        {
          dtype,
          shape,
          data: Type.from([answer[name]].flat(4), (/** @type {number?} */ value) => value ?? NaN),
        },
      ];
    });
    return Object.fromEntries(arrays);
  }

  /** The whole learner, for `Client.restore` or the Python library. */
  async snapshot() {
    return new Uint8Array(
      await (await this.#endpoint.request("GET", `${this.#path}/snapshot`)).arrayBuffer(),
    );
  }

  /** Forget all that was learned and start again at row 0. @returns {Promise<Info>} */
  reset({ force = false } = {}) {
    return this.#endpoint.json("POST", `${this.#path}/reset`, { force });
  }

  async delete({ force = false } = {}) {
    await this.#endpoint.request("DELETE", this.#path, { force });
  }
}

/** @param {string} id */
function pathOf(id) {
  if (/^[A-Za-z0-9][\w.-]{0,63}$/.test(id)) return `/v1/learners/${id}`;
  const message = "an id is 1 to 64 letters, digits, '.', '_' or '-', and starts with a letter or digit";
  throw new Refusal({ code: "bad_id", message });
}

/** A natgrad server. */
export class Client {
  #endpoint;

  /**
   * @param {string} url
   * @param {{token?: string | null, timeout?: number, WebSocket?: any}} options
   *   `timeout` is the longest silence or outage to bear, in seconds.
   */
  constructor(url = "http://127.0.0.1:8000", options = {}) {
    this.#endpoint = new Endpoint(url, options);
  }

  /** A handle on an existing learner. It asks the server nothing. @param {string} id */
  learner(id) {
    return new Learner(this.#endpoint, id);
  }

  /** A new learner, or the one that already has this id and these settings. @param {string} id @param {{kind: string} & Record<string, any>} settings */
  async create(id, settings) {
    await this.#endpoint.json("PUT", pathOf(id), {}, toJson(settings));
    return this.learner(id);
  }

  /** Create or replace a learner from a snapshot. @param {string} id @param {Uint8Array | ArrayBuffer | Blob} snapshot */
  async restore(id, snapshot, { force = false } = {}) {
    await this.#endpoint.json("PUT", `${pathOf(id)}/snapshot`, { force }, snapshot);
    return this.learner(id);
  }

  /** Every learner, in order of id. @returns {Promise<Summary[]>} */
  async learners() {
    const found = [];
    for (let after = ""; after !== null;) {
      const page = await this.#endpoint.json("GET", "/v1/learners", { after, limit: 1000 });
      found.push(...page.learners);
      after = page.next;
    }
    return found;
  }

  /** The JSON schema of each kind's settings, by kind. @returns {Promise<Record<string, any>>} */
  async kinds() {
    const { schemas } = (await this.#endpoint.json("GET", "/openapi.json")).components;
    const references = Object.entries(schemas.LearnerConfig.discriminator.mapping);
    return Object.fromEntries(
      references.map(([kind, reference]) => [kind, schemas[reference.split("/").at(-1)]]),
    );
  }
}
