// A session in a worker, so that no load or run holds up the page.
import { abortedError, untilAborted } from '../abort.js';
import { checkFunction, checkObject, tagOf } from '../checks.js';
import { isBeside, locateExternal } from '../files/external.js';
import { closeResponse, isSource } from '../files/source.js';
import type { GeneratorOptions } from '../generate/types.js';
import type { LoadOptions, MaxShapes, ModelSource, RuntimeOptions } from '../types.js';
import { Connection } from './connection.js';
import { type GeneratorFacts, generatorHandle } from './generator-handle.js';
import { disposedError, packFile, type SessionFacts, sessionHandle } from './handles.js';
import type { Parcel } from './messages.js';
import { absolute, Packer } from './packer.js';
import type { TransferOption, WorkerGenerator, WorkerSession } from './types.js';

export { PlateauError } from '../errors.js';
export { Tensor } from '../tensor.js';
export type { WorkerGenerator, WorkerRunOptions, WorkerSession, WorkerStream } from './types.js';

type Options = LoadOptions & Partial<RuntimeOptions> & TransferOption & { headroomBytes?: number };

/** As the main entry's `loadSession`, but the model is read, loaded and run in a worker. */
export async function loadSession(model: ModelSource, options: Options = {}): Promise<WorkerSession> {
  return sessionHandle(...(await loadInWorker<SessionFacts>('load', model, options)));
}

/** As `loadGenerator` of plateau-onnx/generate, but the model is read, loaded and run in a worker. */
export async function loadGenerator(
  model: ModelSource,
  options: GeneratorOptions & TransferOption = {},
): Promise<WorkerGenerator> {
  return generatorHandle(...(await loadInWorker<GeneratorFacts>('loadGenerator', model, options)));
}

async function loadInWorker<Facts>(
  method: string,
  model: ModelSource,
  options: Options,
): Promise<[Connection, Facts]> {
  checkObject(options, 'The options');
  const { signal, onProgress, externalData, transfer } = options;
  checkFunction(onProgress, 'onProgress');
  if (externalData !== undefined && typeof externalData !== 'function')
    checkObject(externalData, 'externalData');

  const packer = new Packer(transfer);
  const onBytes = (done: number, total?: number): void => onProgress?.({ phase: 'download', done, total });
  const answers = {
    file: (location: string, ended: AbortSignal) => findExternal(location, model, options, ended),
  };
  let connection: Connection | undefined;
  try {
    // An abort does not wait for the worker to answer, since even its script may still be on the way.
    return await untilAborted(signal, async (own) => {
      const argument = {
        model: await packer.source(model, { what: 'The model', signal: own, onBytes }),
        options: await packOptions(packer, options),
        // The worker finds the files beside a URL or a path by itself.
        asksForFiles: externalData !== undefined || tagOf(model) === 'Response',
      };
      if (own?.aborted) throw abortedError(signal);
      connection = new Connection();
      return [
        connection,
        await connection.call<Facts>(method, () => packer.parcel(argument), { onProgress, answers }),
      ];
    });
  } catch (error) {
    connection?.end(() => disposedError('session'));
    closeResponse(model);
    throw error;
  }
}

async function packOptions(packer: Packer, options: Options): Promise<Options & GeneratorOptions> {
  const { lastPosition, maxTokens, cache } = options as Options & GeneratorOptions;
  const { heapBytes, headroomBytes, threads, kernels, wasm, maxShapes, stream, updatable, maxLoopTrips } =
    options;
  const packShapes = (shapes?: MaxShapes): MaxShapes | undefined => packer.shapes(shapes, 'maxShapes');
  const binary = isSource(wasm) ? await new Packer().source(wasm, { what: 'The `wasm` option' }) : wasm;
  return {
    ...{ heapBytes, headroomBytes, threads, kernels, updatable, maxLoopTrips },
    quantizeActivations: options.quantizeActivations,
    ...{ lastPosition, maxTokens, cache },
    wasm: binary,
    maxShapes: Array.isArray(maxShapes)
      ? (maxShapes.map(packShapes) as MaxShapes[])
      : packShapes(maxShapes as MaxShapes),
    stream: stream && packer.streamOptions(stream),
  };
}

async function findExternal(
  location: string,
  model: ModelSource,
  { externalData, transfer }: Options,
  signal: AbortSignal,
): Promise<Parcel> {
  const source = await locateExternal(location, model, externalData);
  // The worker looks beside the model, or says that the file is missing.
  if (isBeside(source))
    return new Packer().parcel({ besideModel: source.besideModel && absolute(source.besideModel) });
  return source == null
    ? new Packer().parcel(undefined)
    : packFile(source, { what: 'The file', signal }, transfer);
}
