// Replacing and saving a session's updatable weights.
import { checkFunction, checkObject, describe, invalid, sameDims, showDims, showNames } from '../checks.js';
import { bytesOf, countOf, type ElementType, type NumberArray } from '../elements.js';
import type { NamedWeight } from '../engine/generated/protocol.js';
import type { Placed } from '../engine/wire.js';
import { ModelFiles } from '../files/model-files.js';
import { canWiden, widen } from '../files/narrow-floats.js';
import { isSafetensors, readSafetensors, type StoredTensor, writeSafetensors } from '../files/safetensors.js';
import { isSource } from '../files/source.js';
import type { Handle } from '../lifetime/handle.js';
import type { Job } from '../lifetime/queue.js';
import type { Feeds, ModelSource } from '../types.js';
import type { Compiled } from './compiled.js';
import { checkedTensor, elementsOf } from './feeds.js';
import { withGraph, withLoader } from './loader.js';

export interface UpdateOptions {
  rename?: (name: string) => string | null;
  signal?: AbortSignal;
}

type Weight = Placed & { name: string };

/** A checkpoint's entry. `open` checks it, and is not called for one that is skipped. */
interface Entry {
  name: string;
  open(wanted: ElementType): { type: string; dims: readonly number[]; write(address: number): void };
}

const readWeights = (given: NamedWeight[]): Weight[] =>
  given.map(({ name, tensor }) => ({ name, ...tensor }));

function updatableWeights({ context, address }: Compiled): Weight[] {
  const weights = readWeights(context.engine.calls.describeWeights(address));
  if (weights.length > 0) return weights;
  throw invalid(
    'The session has no updatable weights. Load the model with updatable: true, or with a list of names.',
  );
}

export function saveWeights(model: Compiled): Uint8Array {
  const { host } = model.context.engine;
  return writeSafetensors(
    updatableWeights(model).map(({ name, type, dims, address }) => ({
      name,
      type: type.name,
      dims,
      bytes: bytesOf(host.view(type, address, countOf(dims))),
    })),
  );
}

export function* updateWeights(
  session: Handle,
  model: Compiled,
  source: Feeds | ModelSource,
  options: UpdateOptions = {},
): Job<void> {
  checkObject(options, 'The options');
  checkFunction(options.rename, 'rename');
  const { context } = model;
  const { engine } = context;
  const weights = updatableWeights(model);
  const apply = (entries: Entry[], isWholeModel = false, checkSource?: () => void): void => {
    const writes = match(entries, weights, options, isWholeModel);
    session.claim.check();
    checkSource?.();
    engine.calls.beginUpdate(model.address);
    // The weights may have moved since they were listed.
    for (const { name, address } of updatableWeights(model)) writes.get(name)?.(address);
    engine.calls.finishUpdate(model.address);
  };
  const stored = ({ type, dims, bytes }: Omit<StoredTensor, 'name'>): ReturnType<Entry['open']> => ({
    type,
    dims,
    write: (address) => void (bytes.length > 0 && engine.host.bytes.set(bytes, address)),
  });
  const widened = (tensor: StoredTensor, wanted: ElementType): ReturnType<Entry['open']> => ({
    type: wanted.name,
    dims: tensor.dims,
    write: (address) =>
      widen(tensor, engine.host.view(wanted, address, countOf(tensor.dims)) as Float32Array | Float64Array),
  });

  if (!isSource(source)) {
    checkObject(source, 'The weights, unless they are a file,');
    const open = (name: string): ReturnType<Entry['open']> => {
      const tensor = checkedTensor(context, source[name], `Weight '${name}'`);
      if (tensor.type.name === 'string')
        throw invalid(`Weight '${name}' must be of floats, but is of strings.`);
      return stored({
        type: tensor.type.name,
        dims: tensor.dims,
        bytes: bytesOf(elementsOf(context, tensor) as NumberArray),
      });
    };
    return apply(Object.keys(source).map((name) => ({ name, open: () => open(name) })));
  }
  const files = new ModelFiles(source, {}, 'checkpoint');
  const checkIntact = (): void => files.checkIntact();
  const applyGraph = (loader: number): void => {
    const entries = readWeights(engine.calls.describeCheckpoint(loader)).map(
      ({ name, type, dims }, index): Entry => ({
        name,
        open: () => ({
          type: type.name,
          dims,
          write: (address) => void engine.calls.readCheckpointWeight(loader, index, address),
        }),
      }),
    );
    apply(entries, true, checkIntact);
  };
  try {
    yield* files.readMain();
    if (!isSafetensors(files.mainBytes))
      return yield* withGraph(engine, files, () => withLoader(engine, files, applyGraph));
    const tensors = readSafetensors(files.mainBytes);
    apply(
      tensors.map((tensor) => ({
        name: tensor.name,
        open: (wanted) => (canWiden(tensor.type, wanted.name) ? widened(tensor, wanted) : stored(tensor)),
      })),
      false,
      checkIntact,
    );
  } finally {
    files.release();
  }
}

/** Checks every entry against the model, and returns the writes by name, none of which can fail. */
function match(
  entries: Entry[],
  weights: Weight[],
  { rename }: UpdateOptions,
  isWholeModel: boolean,
): Map<string, (address: number) => void> {
  const byName = new Map(weights.map((weight) => [weight.name, weight]));
  const unknown: string[] = [];
  const writes = new Map<string, (address: number) => void>();
  const names = entries.map(({ name }) => (rename ? rename(name) : name));
  names.forEach((name, index) => {
    if (name === null) return;
    if (typeof name !== 'string')
      throw invalid(
        `rename must return a name or null, but gave ${describe(name)} for '${entries[index].name}'.`,
      );
    const weight = byName.get(name);
    if (!weight) return void unknown.push(name);
    if (writes.has(name)) throw invalid(`The checkpoint has two weights for '${name}'.`);
    const { type, dims, write } = entries[index].open(weight.type);
    if (type !== weight.type.name || !sameDims(dims, weight.dims))
      throw invalid(
        `Weight '${name}' must be ${weight.type.name} ${showDims(weight.dims)}, but got ${type} ${showDims(dims)}.`,
      );
    writes.set(name, write);
  });
  // An ONNX file also has the constants that are not updatable. They are passed over, unless a weight is
  // missing that `rename` did not skip: then one of them is likely that weight under a wrong name.
  const skipped = names.filter((name) => name === null).length;
  const isComplete = isWholeModel && writes.size > 0 && writes.size + skipped >= weights.length;
  if (unknown.length > 0 && !isComplete) {
    throw invalid(
      `The checkpoint has names that are not updatable weights: ${showNames(unknown)}. Map or skip them with rename. ` +
        `The updatable weights are: ${showNames([...byName.keys()])}.`,
    );
  }
  return writes;
}
