// A model's files, as onnxruntime's arguments name them.
import type { InferenceSession } from 'onnxruntime-common';
import { tagOf } from '../checks.js';
import { isPath, readSource } from '../files/source.js';
import type { ModelSource } from '../types.js';

export interface Files {
  model: ModelSource;
  externalData: Record<string, ModelSource>;
}

async function mapFiles(
  { model, externalData }: Files,
  change: (source: ModelSource, what: string) => ModelSource | Promise<ModelSource>,
): Promise<Files> {
  const entries = Object.entries(externalData).map(async ([location, source]) => [
    location,
    await change(source, `The model's external data '${location}'`),
  ]);
  const [changed, external] = await Promise.all([change(model, 'The model'), Promise.all(entries)]);
  return { model: changed, externalData: Object.fromEntries(external) };
}

/**
 * Downloads each file once, for the estimate and the load. A path in Node stays a path, so that
 * external data is found beside it, as onnxruntime-node finds it.
 */
export function readFiles(model: ModelSource, options: InferenceSession.SessionOptions): Promise<Files> {
  const listed = (options.externalData ?? [])
    .map((file) => (typeof file === 'string' ? { path: file, data: file } : file))
    .map(({ path, data }) => [path.replace(/^\.\//, ''), data]);
  return mapFiles({ model, externalData: Object.fromEntries(listed) }, (source, what) =>
    typeof source === 'string' && isPath(source) ? source : readSource(source, { what }),
  );
}

function toBlob(bytes: Uint8Array): Blob {
  // A Blob takes no view of shared memory.
  const isShared = tagOf(bytes.buffer) === 'SharedArrayBuffer';
  return new Blob([isShared ? bytes.slice() : (bytes as Uint8Array<ArrayBuffer>)]);
}

/**
 * A copy from which the model can be loaded again, whatever the caller does to its own bytes. A browser
 * keeps a Blob outside the page's memory, and may move it to disk.
 */
export const keptCopy = (files: Files): Promise<Files> =>
  mapFiles(files, (source) => (typeof source === 'string' ? source : toBlob(source as Uint8Array)));
