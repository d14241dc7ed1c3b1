// The worker's end: holds one session and its streams, or one generator, and takes calls in the order they were made.
import { abortedError, untilAborted } from '../abort.js';
import { nodeBuiltin } from '../binary/host.js';
import { discard } from '../elements.js';
import { loadGenerator } from '../generate/load.js';
import type { GenerateRequest } from '../generate/request.js';
import { loadSession } from '../start.js';
import type {
  AsyncRunOptions,
  Feeds,
  InputShapes,
  ModelSource,
  Session,
  Stream,
  StreamOptions,
} from '../types.js';
import { GeneratorHost } from './generator-host.js';
import {
  type FromWorker,
  type Outcome,
  packError,
  type Parcel,
  type StreamReply,
  type ToWorker,
  valueOf,
} from './messages.js';
import { Packer } from './packer.js';

interface Call {
  id: number;
  abort: AbortController;
  started: boolean;
  files: ArrayBufferView[];
  onAnswer?: (outcome: Outcome) => void;
}

interface LoadArgument {
  model: ModelSource;
  options: object;
  asksForFiles: boolean;
}

interface RunArgument {
  stream: number;
  feeds: Feeds;
  outputs?: string[];
}

const port = (nodeBuiltin('node:worker_threads')?.parentPort ?? globalThis) as unknown as MessagePort;
const post = (message: FromWorker, transfer: Iterable<ArrayBuffer> = []): void =>
  port.postMessage(message, [...transfer]);

const calls = new Map<number, Call>();
/** By the id of the call that made each. */
const streams = new Map<number, Stream>();
let session: Session;
let host: GeneratorHost;
let lastCall: Promise<void> = Promise.resolve();

const plain = (content?: unknown): Parcel => ({ content, transfer: [] });

function tensors(made: Feeds): Parcel {
  const packer = new Packer(true);
  return packer.parcel(packer.tensors(made, 'The outputs'));
}

function hooksOf({ id, abort }: Call): { signal: AbortSignal; onProgress: (progress: unknown) => void } {
  return { signal: abort.signal, onProgress: (progress) => post({ kind: 'progress', id, progress }) };
}

async function ask<T>(call: Call, topic: string, argument?: unknown): Promise<T> {
  const answer = await untilAborted(call.abort.signal, () => {
    post({ kind: 'question', id: call.id, topic, argument });
    return new Promise<Outcome>((resolve) => (call.onAnswer = resolve));
  });
  return received(call, valueOf(answer) as T);
}

/** Notes a file that the page has sent, to be freed when the call ends. */
function received<T>(call: Call, value: T): T {
  if (ArrayBuffer.isView(value)) call.files.push(value);
  return value;
}

/** `rename` is synchronous and lives on the page. A pass that skips every weight finds what to ask it. */
async function askNames(call: Call, weights: Feeds | ModelSource): Promise<(name: string) => string | null> {
  const names: string[] = [];
  await session.updateWeights(weights, {
    rename: (name) => (names.push(name), null),
    signal: call.abort.signal,
  });
  const renamed = new Map(await ask<[string, string | null][]>(call, 'rename', names));
  return (name) => renamed.get(name) as string | null;
}

const streamOf = (id: number): Stream => streams.get(id) as Stream;
const withLength = (id: number, { content, transfer }: Parcel): Parcel<StreamReply<unknown>> => ({
  content: { value: content, length: streamOf(id).length },
  transfer,
});
const runOptions = ({ outputs }: RunArgument, call: Call): AsyncRunOptions => ({ outputs, ...hooksOf(call) });

function loadOptions({ options, asksForFiles }: LoadArgument, call: Call): object {
  const externalData = (location: string): Promise<ModelSource> => ask(call, 'file', location);
  return { ...options, ...(asksForFiles && { externalData }), ...hooksOf(call) };
}

const METHODS: Record<string, (argument: never, call: Call) => Parcel | Promise<Parcel>> = {
  async load(load: LoadArgument, call) {
    session = await loadSession(received(call, load.model), loadOptions(load, call));
    const { inputs, outputs, metadata, runtime } = session;
    return plain({ inputs, outputs, metadata, kernels: runtime.kernels, threads: runtime.threads });
  },
  run: async (run: RunArgument, call) => tensors(await session.runAsync(run.feeds, runOptions(run, call))),
  memory: () => plain((session ?? host.generator).runtime.memory()),
  async updateWeights({ feeds, renames }: { feeds?: Feeds; renames: boolean }, call) {
    const weights = feeds ?? (await ask<ModelSource>(call, 'file'));
    await session.updateWeights(weights, {
      rename: renames ? await askNames(call, weights) : undefined,
      signal: call.abort.signal,
    });
    return plain();
  },
  estimate: (inputs: InputShapes) => plain(session.estimate(inputs)),
  outputShapes: (inputs: InputShapes) => plain(session.outputShapes(inputs)),
  profile: (feeds: Feeds) => plain(session.profile(feeds)),
  saveWeights() {
    const file = session.saveWeights();
    return { content: file, transfer: [file.buffer as ArrayBuffer] };
  },
  stream(options: StreamOptions, { id }) {
    streams.set(id, session.stream(options));
    return withLength(id, plain(id));
  },
  step: async (run: RunArgument, call) =>
    withLength(run.stream, tensors(await streamOf(run.stream).stepAsync(run.feeds, runOptions(run, call)))),
  snapshot: (stream: number) => withLength(stream, tensors(streamOf(stream).snapshot())),
  reset: ({ stream, state }: { stream: number; state?: InputShapes }) =>
    withLength(stream, plain(streamOf(stream).reset(state))),
  rewindStream: ({ stream, length }: { stream: number; length: number }) =>
    withLength(stream, plain(streamOf(stream).rewind(length))),
  // Disposing at once fails the stream's waiting calls. They need its entry until then.
  disposeStream(stream: number) {
    streamOf(stream).dispose();
    lastCall = lastCall.then(() => void streams.delete(stream));
    return plain();
  },
  async loadGenerator(load: LoadArgument, call) {
    host = new GeneratorHost(await loadGenerator(received(call, load.model), loadOptions(load, call)));
    const { maxTokens, runtime } = host.generator;
    return plain({ maxTokens, kernels: runtime.kernels, threads: runtime.threads });
  },
  beginReply: (request: GenerateRequest, { id }) => plain(host.begin(id, request)),
  nextToken: async (key: number, call) => plain(await host.next(key, hooksOf(call))),
  endReply: (key: number) => plain(host.end(key)),
  rewind: (length: number) => plain(host.rewind(length)),
};

const OUT_OF_TURN = new Set(['memory', 'disposeStream']);

function finish({ id, files }: Call, outcome: Outcome, transfer?: Iterable<ArrayBuffer>): void {
  post({ kind: 'result', id, outcome }, transfer);
  calls.delete(id);
  files.forEach(discard);
}

async function perform(call: Call, method: string, argument: unknown): Promise<void> {
  if (call.abort.signal.aborted) return;
  call.started = true;
  try {
    const { content, transfer } = await METHODS[method](argument as never, call);
    finish(call, { value: content }, transfer);
  } catch (error) {
    finish(call, { error: packError(error) });
  }
}

port.onmessage = ({ data: message }: MessageEvent<ToWorker>) => {
  if (message.kind === 'call') {
    const call = { id: message.id, abort: new AbortController(), started: false, files: [] };
    calls.set(call.id, call);
    const start = (): Promise<void> => perform(call, message.method, message.argument);
    if (OUT_OF_TURN.has(message.method)) void start();
    else lastCall = lastCall.then(start);
    return;
  }
  const call = calls.get(message.id);
  if (!call) return;
  if (message.kind === 'answer') return call.onAnswer?.(message.outcome);
  call.abort.abort();
  if (!call.started) finish(call, { error: packError(abortedError()) });
};

// A message that cannot be read has no id to answer. An uncaught error ends every call instead.
port.onmessageerror = () => {
  throw new Error('a message could not be read');
};
