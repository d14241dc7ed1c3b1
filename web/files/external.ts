// Where a model's external data is.
import { nodeBuiltin } from '../binary/host.js';
import { PlateauError } from '../errors.js';
import type { LoadOptions, ModelSource } from '../types.js';
import { isPath, locationOf } from './source.js';

/** Says to look beside the model, whose URL or path this is if it has one. It can be posted to a worker. */
export interface Beside {
  besideModel: string | undefined;
}

export const isBeside = (found: unknown): found is Beside => 'besideModel' in Object(found);

/** A location without `.` and `..`, or undefined if it is no file inside the model's folder. */
function plainLocation(location: string): string | undefined {
  const segments: string[] = [];
  let leaves = /^[/\\]|^[a-z][\w+.-]*:|\0/i.test(location);
  for (const segment of location.split(/[/\\]/)) {
    if (segment === '..') leaves ||= segments.pop() === undefined;
    else if (segment !== '' && segment !== '.') segments.push(segment);
  }
  return leaves || segments.length === 0 ? undefined : segments.join('/');
}

export function checkedLocation(location: string): string {
  const plain = plainLocation(location);
  if (plain !== undefined) return plain;
  const message = `The model's external data location '${location}' is not a file inside the model's folder, so it is refused.`;
  throw new PlateauError('INVALID_MODEL', message);
}

/** Where the caller says that a file is, else beside the model. */
export function locateExternal(
  location: string,
  model: ModelSource,
  externalData: LoadOptions['externalData'] = {},
): ModelSource | Promise<ModelSource> | Beside {
  if (typeof externalData === 'function') return externalData(location);
  const plain = checkedLocation(location);
  const key = Object.hasOwn(externalData, location)
    ? location
    : Object.keys(externalData).find((each) => plainLocation(each) === plain);
  return key === undefined ? { besideModel: locationOf(model) } : externalData[key];
}

/**
 * The places to try, in order. `bases` are the model's location and where that led. A query may be a token or
 * a version for the whole folder, or belong to the model alone, so each is tried with it and without.
 */
export function placesBeside(bases: (string | undefined)[], location: string): string[] {
  const segments = checkedLocation(location).split('/');
  const path = nodeBuiltin('node:path');
  const places = bases.flatMap((base) => {
    if (base === undefined || /^(data|blob):/i.test(base)) return [];
    if (path && isPath(base)) return [path.resolve(base, '..', ...segments)];
    const [, address, query = ''] = /^([^?#]*)(\?[^#]*)?/.exec(base) as RegExpExecArray;
    const place = address.replace(/[^/]*$/, '') + segments.map(encodeURIComponent).join('/');
    return [place + query, place];
  });
  return [...new Set(places)];
}
