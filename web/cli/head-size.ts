// onnxruntime-genai leaves the size of a decoder's heads open in the file, although only one size runs.
import { PlateauError } from '../errors.js';
import { ModelFiles } from '../files/model-files.js';
import { planGenerator } from '../generate/plan.js';
import type { Port } from './shapes.js';

/** The length of the named last dimension of a decoder's cache, unless it is `known`. Empty for other models. */
export async function headSizes(
  model: string,
  inputs: readonly Port[],
  known: Map<string, number>,
): Promise<Map<string, number>> {
  const open = inputs.flatMap(({ name, dims }) => {
    const last = dims?.at(-1);
    return name.startsWith('past') && typeof last === 'string' && !known.has(last) ? [{ name, last }] : [];
  });
  if (open.length === 0) return new Map();
  const files = new ModelFiles(model, {}, 'graph');
  try {
    const { state } = (await planGenerator(files, { maxTokens: 1 })).plan;
    // A length of 0 is that of the tokens' axis.
    const sizeOf = (name: string): number => state.find(({ input }) => input === name)?.dims.at(-1) ?? 0;
    return new Map(open.filter(({ name }) => sizeOf(name) > 0).map(({ name, last }) => [last, sizeOf(name)]));
  } catch (error) {
    if (error instanceof PlateauError) return new Map();
    throw error;
  } finally {
    files.release();
  }
}
