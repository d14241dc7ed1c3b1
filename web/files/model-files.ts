// A model's file and its external data, each read once and kept outside the heap.
import { nodeBuiltin, reasonOf } from '../binary/host.js';
import { checkFunction, checkObject, invalid } from '../checks.js';
import { PlateauError } from '../errors.js';
import { type Job, waitFor } from '../lifetime/queue.js';
import type { LoadOptions, ModelSource } from '../types.js';
import { refusePlaceholder } from './sniff.js';
import { bytesAtHand, isPath, locationOf, readSource } from './source.js';

/** The folders and file name of a location, which must stay inside the model's folder. */
function segmentsOf(location: string): string[] {
  const segments: string[] = [];
  let leaves = /^[/\\]|^[a-z][\w+.-]*:|\0/i.test(location);
  for (const segment of location.split(/[/\\]/)) {
    if (segment === '..') leaves ||= segments.pop() === undefined;
    else if (segment !== '' && segment !== '.') segments.push(segment);
  }
  if (!leaves && segments.length > 0) return segments;
  const message = `The model's external data location '${location}' is not a file inside the model's folder, so it is refused.`;
  throw new PlateauError('INVALID_MODEL', message);
}

function beside(model: string | undefined, segments: string[]): string | undefined {
  if (model === undefined || /^(data|blob):/i.test(model)) return undefined;
  const path = nodeBuiltin('node:path');
  if (path && isPath(model)) return path.resolve(model, '..', ...segments);
  return model.replace(/[?#].*/s, '').replace(/[^/]*$/, '') + segments.map(encodeURIComponent).join('/');
}

/** Where a file of external data is: where the caller says, else beside the model. */
export function locateExternal(
  location: string,
  model: ModelSource,
  externalData: LoadOptions['externalData'] = {},
): ModelSource | Promise<ModelSource> | undefined {
  if (typeof externalData === 'function') return externalData(location);
  const segments = segmentsOf(location);
  const key = [location, segments.join('/')].find((each) => Object.hasOwn(externalData, each));
  return key === undefined ? beside(locationOf(model), segments) : externalData[key];
}

export class ModelFiles {
  /** The model, then its external data in the order of its locations. */
  readonly contents: Uint8Array[] = [];
  readonly role: 'model' | 'checkpoint';
  readonly what: string;
  readonly #source: ModelSource;
  readonly #options: Pick<LoadOptions, 'externalData' | 'onProgress'>;
  readonly #keepsPlace: boolean;
  readonly #lengths: number[] = [];
  #downloaded = 0;

  /** A checkpoint keeps its place in the queue while it is read, so that later runs see its weights. */
  constructor(source: ModelSource, options: LoadOptions, role: 'model' | 'checkpoint' = 'model') {
    checkObject(options, 'The options');
    const { externalData, onProgress } = options;
    if (externalData !== undefined && typeof externalData !== 'function')
      checkObject(externalData, 'externalData');
    checkFunction(onProgress, 'onProgress');
    this.role = role;
    this.what = `The ${role}`;
    this.#source = source;
    this.#options = { externalData, onProgress };
    this.#keepsPlace = role === 'checkpoint';
  }

  *readMain(): Job<Uint8Array> {
    if (this.contents.length === 0) yield* this.#read(this.#source, this.what);
    return this.contents[0];
  }

  hasExternal(locations: readonly string[]): boolean {
    return this.contents.length > locations.length;
  }

  *readExternal(locations: readonly string[]): Job<void> {
    // All are checked before any is read.
    locations.forEach(segmentsOf);
    for (let index = this.contents.length - 1; index < locations.length; index++) {
      const what = `${this.what}'s external data '${locations[index]}'`;
      const source = yield* waitFor(() => this.#find(locations[index], what), this.#keepsPlace);
      yield* this.#read(source, what);
      refusePlaceholder(this.contents[index + 1], what);
    }
  }

  /** The caller's bytes are not copied, so they can vanish while a load is paused. */
  checkIntact(): void {
    if (this.contents.some((bytes, index) => bytes.length !== this.#lengths[index]))
      throw invalid(
        `${this.what}'s buffer was detached or resized during the call. Leave it alone until the call settles.`,
      );
  }

  async #find(location: string, what: string): Promise<ModelSource> {
    let source: ModelSource | undefined;
    try {
      source = await locateExternal(location, this.#source, this.#options.externalData);
    } catch (cause) {
      throw new PlateauError('FETCH_FAILED', `${what} could not be read: ${reasonOf(cause)}.`, { cause });
    }
    if (source != null) return source;
    const message = `${what} is missing. Load it from a URL or a path with that file beside it, or give the file in the externalData option.`;
    throw new PlateauError('FETCH_FAILED', message);
  }

  *#read(source: ModelSource, what: string): Job<void> {
    const before = this.#downloaded;
    const onBytes = (done: number, total: number | undefined): void => {
      this.#downloaded = before + done;
      this.#options.onProgress?.({ phase: 'download', done: before + done, total: total && before + total });
    };
    const bytes =
      bytesAtHand(source, what) ??
      (yield* waitFor((signal) => readSource(source, { what, signal, onBytes }), this.#keepsPlace));
    this.contents.push(bytes);
    this.#lengths.push(bytes.length);
  }
}
