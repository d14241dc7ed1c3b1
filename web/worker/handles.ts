// The page's stand-ins for a session and its streams.
import { checkFunction, checkNames, checkObject, invalid } from '../checks.js';
import { PlateauError } from '../errors.js';
import { closeResponse, isSource, type Reading } from '../files/source.js';
import { DISPOSE } from '../lifetime/handle.js';
import { Tensor } from '../tensor.js';
import type { DataType, Feeds, InputShapes, ModelSource, StreamOptions, TensorData } from '../types.js';
import type { Connection, Hooks } from './connection.js';
import { watch } from './forgotten.js';
import type { Parcel, StreamReply } from './messages.js';
import { mapValues, Packer } from './packer.js';
import type { WorkerResource, WorkerRun, WorkerRunOptions, WorkerSession, WorkerStream } from './types.js';

export type SessionFacts = Pick<WorkerSession, 'inputs' | 'outputs' | 'metadata' | 'kernels' | 'threads'>;

/** `pack` gives the argument, made of what `packer` has packed. */
type Send = <T>(
  method: string,
  pack?: (packer: Packer) => unknown,
  options?: Hooks & { transfer?: boolean },
) => Promise<T>;

export const disposedError = (what: string): PlateauError =>
  new PlateauError('DISPOSED', `The ${what} has been disposed.`);

const toTensors = (posted: Feeds): Record<string, Tensor> =>
  mapValues(
    posted,
    ({ type, data, dims }) => new Tensor(type as DataType, data as TensorData[DataType], dims),
  );

export function withDisposal<T extends object>(
  members: T,
  isDisposed: () => boolean,
  dispose: () => Promise<void>,
): T & WorkerResource {
  const disposal = {
    dispose,
    [DISPOSE]: () => void dispose(),
    [Symbol.asyncDispose ?? Symbol.for('Symbol.asyncDispose')]: dispose,
  };
  const resource = Object.defineProperty({ ...members, ...disposal }, 'disposed', {
    get: isDisposed,
    enumerable: true,
  });
  return resource as unknown as T & WorkerResource;
}

function runner(send: Send, method: string, stream?: number): WorkerRun {
  return (async (feeds: Feeds, options: WorkerRunOptions = {}) => {
    checkObject(options, 'The options');
    const { outputs, signal, onProgress, transfer, into, scope } = options as WorkerRunOptions &
      Record<string, unknown>;
    if (into || scope)
      throw invalid('A session in a worker returns plain tensors: it takes no into or scope.');
    if (outputs !== undefined) checkNames(outputs, 'outputs');
    const pack = (packer: Packer): unknown => ({
      stream,
      feeds: packer.tensors(feeds, 'The feeds'),
      outputs: outputs && [...outputs],
    });
    return toTensors(await send(method, pack, { signal, onProgress, transfer }));
  }) as WorkerRun;
}

function streamHandle(sendToSession: Send, connection: Connection, made: StreamReply<number>): WorkerStream {
  const stream = made.value;
  let { length } = made;
  let disposed = false;
  const send: Send = async <T>(...call: Parameters<Send>) => {
    if (disposed) throw disposedError('stream');
    const reply = await sendToSession<StreamReply<T>>(...call);
    ({ length } = reply);
    return reply.value;
  };
  const members = {
    step: runner(send, 'step', stream),
    snapshot: async () => toTensors(await send('snapshot', () => stream)),
    reset: (state?: InputShapes) =>
      send<void>('reset', (packer) => ({ stream, state: packer.shapes(state, 'The state') })),
    rewind: (kept: number) => send<void>('rewindStream', () => ({ stream, length: kept })),
  };
  const unwatch = watch(send, { connection, kind: 'stream', stream });
  const isDisposed = (): boolean => disposed || connection.ended;
  const handle = withDisposal(members, isDisposed, async () => {
    if (disposed) return;
    disposed = true;
    unwatch();
    // It fails only if the worker is gone already.
    await sendToSession('disposeStream', () => stream).catch(() => {});
  });
  const lengthNow = (): number => (isDisposed() ? 0 : length);
  return Object.defineProperty(handle, 'length', { get: lengthNow, enumerable: true }) as WorkerStream;
}

export function sessionHandle(connection: Connection, facts: SessionFacts): WorkerSession {
  const send: Send = (method, pack, options) => {
    const packer = new Packer(options?.transfer);
    return connection.call(method, () => packer.parcel(pack?.(packer)), options);
  };
  watch(send, { connection, kind: 'session' });

  const updateWeights: WorkerSession['updateWeights'] = async (weights, options = {}) => {
    checkObject(options, 'The options');
    const { rename, transfer, signal } = options;
    checkFunction(rename, 'rename');
    // The worker asks for a file when the call's turn comes, so that reading it does not reorder the calls.
    const answers = {
      file: (_: never, ended: AbortSignal) =>
        packFile(weights as ModelSource, { what: 'The checkpoint', signal: ended }, transfer),
      rename: (names: string[]) => new Packer().parcel(names.map((name) => [name, rename?.(name)])),
    };
    const pack = (packer: Packer): unknown => ({
      feeds: isSource(weights) ? undefined : packer.tensors(weights, 'The weights'),
      renames: rename !== undefined,
    });
    return send<void>('updateWeights', pack, { transfer, answers, signal }).finally(() =>
      closeResponse(weights),
    );
  };

  const members: Omit<WorkerSession, keyof WorkerResource> = {
    ...facts,
    run: runner(send, 'run'),
    stream: async (options: StreamOptions) =>
      streamHandle(send, connection, await send('stream', (packer) => packer.streamOptions(options))),
    estimate: (inputs) => send('estimate', (packer) => packer.shapes(inputs, 'The inputs')),
    outputShapes: (inputs) => send('outputShapes', (packer) => packer.shapes(inputs, 'The inputs')),
    profile: (feeds) => send('profile', (packer) => packer.tensors(feeds, 'The feeds')),
    updateWeights,
    saveWeights: () => send('saveWeights'),
    memory: () => send('memory'),
  };
  return withDisposal(
    members,
    () => connection.ended,
    async () => connection.end(() => disposedError('session')),
  );
}

export async function packFile(source: ModelSource, reading: Reading, transfer?: boolean): Promise<Parcel> {
  const packer = new Packer(transfer);
  return packer.parcel(await packer.source(source, reading));
}
