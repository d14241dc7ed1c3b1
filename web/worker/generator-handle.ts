// The page's stand-in for a generator.
import { type GenerateRequest, readRequest } from '../generate/request.js';
import type { GeneratorHost } from './generator-host.js';
import type { Connection, Hooks } from './connection.js';
import { watch } from './forgotten.js';
import { disposedError, withDisposal } from './handles.js';
import type { WorkerGenerator, WorkerResource } from './types.js';

export type GeneratorFacts = Pick<WorkerGenerator, 'maxTokens' | 'kernels' | 'threads'>;

type Next = Awaited<ReturnType<GeneratorHost['next']>>;

export function generatorHandle(connection: Connection, facts: GeneratorFacts): WorkerGenerator {
  let length = 0;
  const send = <T>(method: string, content?: unknown, hooks?: Hooks): Promise<T> =>
    connection.call(method, () => ({ content, transfer: [] }), hooks);
  watch(send, { connection, kind: 'generator' });

  async function* tokens({ signal, onProgress, ...request }: GenerateRequest): AsyncGenerator<number, void> {
    const key = await send<number>('beginReply', request);
    // The worker may finish a token before it hears that `onProgress` threw. The reply still ends with that error.
    let thrown: { error: unknown } | undefined;
    const report: GenerateRequest['onProgress'] = (progress) => {
      try {
        onProgress?.(progress);
      } catch (error) {
        thrown = { error };
        throw error;
      }
    };
    try {
      for (;;) {
        const next = await send<Next>('nextToken', key, { signal, onProgress: report });
        length = next.length;
        if (thrown) throw thrown.error;
        if (next.id === undefined) return;
        yield next.id;
      }
    } finally {
      // It fails only if the worker is gone already.
      length = await send<number>('endReply', key).catch(() => 0);
    }
  }

  const rewind = async (kept: number): Promise<void> => void (length = await send<number>('rewind', kept));
  const members: Omit<WorkerGenerator, keyof WorkerResource | 'length'> = {
    ...facts,
    generate: (ids, options) => tokens(readRequest(ids, options)),
    rewind,
    reset: () => rewind(0),
    memory: () => send('memory'),
  };
  const handle = withDisposal(
    members,
    () => connection.ended,
    async () => connection.end(() => disposedError('generator')),
  );
  const lengthNow = (): number => (connection.ended ? 0 : length);
  return Object.defineProperty(handle, 'length', { get: lengthNow, enumerable: true }) as WorkerGenerator;
}
