// What a decoder is fed at each step, besides its cache.
import type { Feeds, InputShapes, ValueInfo } from '../types.js';

/** The arrays of the types that exporters give these inputs. */
const ARRAYS = { int64: BigInt64Array, int32: Int32Array, bool: Uint8Array, float32: Float32Array };

/** A step adds `added` tokens to the `cached` ones. `ids` is the whole conversation. */
interface StepInput {
  dims(cached: number, added: number): number[];
  element(index: number, cached: number, ids: ArrayLike<number>): number;
  /** Its value decides a shape or a branch, so an estimate needs it. */
  decidesShapes?: true;
}

/** A decoder that has this input merges two graphs: one for an empty cache, and one for later steps. */
export const CACHE_BRANCH = 'use_cache_branch';

const row = (_: number, added: number): number[] => [1, added];
const position = (index: number, cached: number): number => cached + index;
const LOGITS_TO_KEEP: StepInput = { dims: () => [], element: () => 1, decidesShapes: true };

const STEP_INPUTS = new Map<string, StepInput>([
  ['input_ids', { dims: row, element: (index, cached, ids) => ids[cached + index] }],
  ['attention_mask', { dims: (cached, added) => [1, cached + added], element: () => 1 }],
  ['position_ids', { dims: row, element: position }],
  ['cache_position', { dims: (_, added) => [added], element: position }],
  ['num_logits_to_keep', LOGITS_TO_KEEP],
  ['logits_to_keep', LOGITS_TO_KEEP],
  [CACHE_BRANCH, { dims: () => [1], element: (_, cached) => Number(cached > 0), decidesShapes: true }],
]);

export function isStepInput({ name, type, dims }: ValueInfo): boolean {
  const rank = STEP_INPUTS.get(name)?.dims(0, 1).length;
  return rank !== undefined && type in ARRAYS && (dims?.length ?? rank) === rank;
}

const ruleOf = ({ name }: ValueInfo): StepInput => STEP_INPUTS.get(name) as StepInput;

function feedOf(input: ValueInfo, cached: number, added: number, ids: ArrayLike<number>): Feeds[string] {
  const rule = ruleOf(input);
  const dims = rule.dims(cached, added);
  const data = new ARRAYS[input.type as keyof typeof ARRAYS](dims.at(-1) ?? 1);
  // The low halves of int64 elements, which spares a BigInt for each. No element is negative.
  const [elements, stride] = data instanceof BigInt64Array ? [new Uint32Array(data.buffer), 2] : [data, 1];
  for (let index = 0; index < data.length; index++)
    elements[index * stride] = rule.element(index, cached, ids);
  return { type: input.type, dims, data };
}

export const stepFeeds = (
  inputs: ValueInfo[],
  cached: number,
  added: number,
  ids: ArrayLike<number>,
): Feeds => Object.fromEntries(inputs.map((input) => [input.name, feedOf(input, cached, added, ids)]));

/** For estimates: stands for any ids. */
export const stepShapes = (inputs: ValueInfo[], cached: number, added: number): InputShapes =>
  Object.fromEntries(
    inputs.map((input) => [
      input.name,
      ruleOf(input).decidesShapes ? feedOf(input, cached, added, []) : ruleOf(input).dims(cached, added),
    ]),
  );
