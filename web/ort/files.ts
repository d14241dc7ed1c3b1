// A model's files, as onnxruntime's arguments name them.
import type { InferenceSession } from 'onnxruntime-common';
import { tagOf } from '../checks.js';
import { bytesAtHand, closeResponse, isPath, readSource } from '../files/source.js';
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

export function filesOf(model: ModelSource, options: InferenceSession.SessionOptions): Files {
  const listed = (options.externalData ?? [])
    .map((file) => (typeof file === 'string' ? { path: file, data: file } : file))
    .map(({ path, data }) => [path.replace(/^\.\//, ''), data]);
  return { model, externalData: Object.fromEntries(listed) };
}

async function download(url: string, what: string): Promise<ModelSource> {
  try {
    const response = await fetch(url);
    if (response.ok) return await response.blob();
    closeResponse(response);
  } catch {
    // A browser may have no room for a large Blob, as in a private window. Any other failure comes again below.
  }
  return readSource(url, { what });
}

/**
 * Downloads each URL once, for the estimate, the load and any later move. A load reads a Blob piece by piece,
 * so the page never holds a large file whole. A path in Node stays a path, so that external data is found
 * beside it, as onnxruntime-node finds it.
 */
export const downloaded = (files: Files): Promise<Files> =>
  mapFiles(files, (source, what) =>
    typeof source === 'string' && !isPath(source) ? download(source, what) : source,
  );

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
  mapFiles(files, (source, what) => {
    const bytes = bytesAtHand(source, what);
    return bytes ? toBlob(bytes) : source;
  });
