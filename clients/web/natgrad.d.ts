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
    constructor({ code, message, position }: {
        code: string;
        message: string;
        position?: number;
    });
    code: string;
    position: number | undefined;
}
/** The server could not be reached, went away, or did not answer in time. */
export class ConnectionLost extends Error {
}
/** @typedef {{message: string | Uint8Array<ArrayBuffer>, start?: number, reply: Promise<any> | null, settle: ((reply: any) => void) | null}} Sent */
/** The one writer of a learner. Calls take effect in the order in which they are made, awaited or not. */
export class Stream {
    /** Use `Learner.stream`. @param {any} link @param {Ready} ready @param {(query: Query) => Promise<[any, Ready]>} reconnect @param {number} timeoutMs */
    constructor(link: any, ready: Ready, reconnect: (query: Query) => Promise<[any, Ready]>, timeoutMs: number);
    /** Rows that are known to survive a crash of the server. */
    durable: number;
    /** The server's greeting: the learner as it was when the stream opened. */
    ready: Ready;
    /** The rows whose results have come. */
    get position(): number;
    /**
     * The samples are copied at once. For a complex learner they are re, im pairs, or a radio's integer I/Q.
     * @param {Chunk} chunk
     * @param {{gap?: boolean}} options `gap` says that rows were lost before this chunk.
     * @returns {Promise<Result>}
     */
    process(chunk: Chunk, { gap }?: {
        gap?: boolean;
    }): Promise<Result>;
    /**
     * The result of each chunk, in order, with up to `window` in flight. After an error nothing more is learned.
     * @param {Iterable<Chunk> | AsyncIterable<Chunk>} chunks
     * @returns {AsyncGenerator<Result, void>}
     */
    map(chunks: Iterable<Chunk> | AsyncIterable<Chunk>, { window }?: {
        window?: number | undefined;
    }): AsyncGenerator<Result, void>;
    /** Change live settings, exactly between the chunks so far and the next. @param {Record<string, any>} settings @returns {Promise<Updated>} */
    update(settings: Record<string, any>): Promise<Updated>;
    /** The last `delay` rows, as if silence followed. The learner stays as it is. @returns {Promise<Result>} */
    flush(): Promise<Result>;
    /** Wait until all rows so far are durable. @returns {Promise<number>} How many that is. */
    sync(): Promise<number>;
    /** Wait until all that was sent is durable, then leave the learner free for another writer. */
    close(): Promise<void>;
    #private;
}
/** A learner on a server. A method's `force` ends the stream that is writing to it, if any. */
export class Learner {
    /** Use `Client.learner`. @param {any} endpoint @param {string} id */
    constructor(endpoint: any, id: string);
    id: string;
    /** Become the learner's writer. @param {{outputs?: string[], force?: boolean}} options */
    stream({ outputs, force }?: {
        outputs?: string[];
        force?: boolean;
    }): Promise<Stream>;
    /**
     * View the stream, thinned to `rate` rows a second. It reconnects until it is closed or refused for good.
     * @param {{rate?: number, outputs?: string[], onState?: (state: Info) => void, onResult?: (result: Result) => void, onProblem?: (error: Error) => void}} options
     */
    watch({ rate, outputs, onState, onResult, onProblem }?: {
        rate?: number;
        outputs?: string[];
        onState?: (state: Info) => void;
        onResult?: (result: Result) => void;
        onProblem?: (error: Error) => void;
    }): {
        close(): void;
    };
    /** @returns {Promise<Info>} */
    info(): Promise<Info>;
    /** Change live settings. The answer says from which row. @param {Record<string, any>} changes @returns {Promise<Updated>} */
    update(changes: Record<string, any>): Promise<Updated>;
    /** A bounded history of the learning rate, health and events. @returns {Promise<Trace>} */
    trace(): Promise<Trace>;
    /** The learned arrays, by name. @returns {Promise<Record<string, NDArray>>} */
    weights(): Promise<Record<string, NDArray>>;
    /** The whole learner, for `Client.restore` or the Python library. */
    snapshot(): Promise<Uint8Array<ArrayBuffer>>;
    /** Forget all that was learned and start again at row 0. @returns {Promise<Info>} */
    reset({ force }?: {
        force?: boolean | undefined;
    }): Promise<Info>;
    delete({ force }?: {
        force?: boolean | undefined;
    }): Promise<void>;
    #private;
}
/** A natgrad server. */
export class Client {
    /**
     * @param {string} url
     * @param {{token?: string | null, timeout?: number, WebSocket?: any}} options
     *   `timeout` is the longest silence or outage to bear, in seconds.
     */
    constructor(url?: string, options?: {
        token?: string | null;
        timeout?: number;
        WebSocket?: any;
    });
    /** A handle on an existing learner. It asks the server nothing. @param {string} id */
    learner(id: string): Learner;
    /** A new learner, or the one that already has this id and these settings. @param {string} id @param {{kind: string} & Record<string, any>} settings */
    create(id: string, settings: {
        kind: string;
    } & Record<string, any>): Promise<Learner>;
    /** Create or replace a learner from a snapshot. @param {string} id @param {Uint8Array | ArrayBuffer | Blob} snapshot */
    restore(id: string, snapshot: Uint8Array | ArrayBuffer | Blob, { force }?: {
        force?: boolean | undefined;
    }): Promise<Learner>;
    /** Every learner, in order of id. @returns {Promise<Summary[]>} */
    learners(): Promise<Summary[]>;
    /** The JSON schema of each kind's settings, by kind. @returns {Promise<Record<string, any>>} */
    kinds(): Promise<Record<string, any>>;
    #private;
}
export type Numbers = Float32Array | Float64Array | Int8Array | Uint8Array | Int16Array | Uint16Array | Int32Array | Uint32Array;
/**
 * Values in row order; a complex one is re, then im.
 */
export type NDArray = {
    dtype: string;
    shape: number[];
    data: Numbers;
};
/**
 * Values in row order, or one list for each row.
 */
export type Chunk = Numbers | (number | null | number[])[][];
export type Event = {
    row: number;
    code: string;
    message: string;
    data: Record<string, any>;
};
export type Result = {
    /**
     * The stream index of the chunk's first row.
     */
    start: number;
    /**
     * That of the first row of `signals`.
     */
    outputStart: number;
    /**
     * Rows processed.
     */
    position: number;
    /**
     * Rows that would survive a crash.
     */
    durable: number;
    incarnation: number;
    events: Event[];
    /**
     * `signals`, `eta` and whatever else the learner gives.
     */
    arrays: Record<string, NDArray>;
};
export type Summary = {
    id: string;
    kind: string;
    incarnation: number;
    position: number;
    durable: number;
    status: string;
    streaming: boolean;
};
export type Info = Summary & {
    config: Record<string, any>;
    eta: number;
    health: Record<string, any>;
    columns: number;
    complex: boolean;
    outputs: string[];
    delay: number;
    decimation: number;
    storage_problem: string | null;
};
export type Ready = Info & {
    protocol: number;
    max_message_bytes: number;
    max_unconfirmed_bytes: number;
    max_unconfirmed_chunks: number;
};
export type Updated = {
    effective_at: number;
    config: Record<string, any>;
    outputs: string[];
};
export type Trace = {
    points: {
        position: number;
        eta: number;
        status: string;
        health: Record<string, any>;
    }[];
    events: Event[];
};
export type Query = Record<string, string | number | boolean | string[] | undefined>;
export type Sent = {
    message: string | Uint8Array<ArrayBuffer>;
    start?: number;
    reply: Promise<any> | null;
    settle: ((reply: any) => void) | null;
};
