// A model's inputs and outputs.
import { invalid, showNames } from '../checks.js';
import { isDataType } from '../elements.js';
import type { DeclaredValue, Signature } from '../engine/generated/protocol.js';
import { PlateauError } from '../errors.js';
import type { ModelInfo, ValueInfo } from '../types.js';

export type Declared = Pick<ModelInfo, 'inputs' | 'outputs' | 'metadata'>;

export function readDeclared({ inputs, outputs, metadata }: Signature): Declared {
  const readValue = ({
    name,
    type,
    hasRank,
    dims,
    dimNames,
  }: DeclaredValue): ModelInfo['inputs'][number] => ({
    name,
    type: type === 'undefined' ? 'unknown' : type,
    dims: hasRank ? dims.map((size, axis) => (size >= 0 ? size : dimNames[axis] || null)) : null,
  });
  return {
    inputs: inputs.map(readValue),
    outputs: outputs.map(readValue),
    metadata: Object.fromEntries(metadata.map(({ first, second }) => [first, second])),
  };
}

/** The inputs or the outputs. */
export class Ports {
  readonly infos: readonly ValueInfo[];
  /** "Input 'x'", made once so that a run builds no text. */
  readonly labels: readonly string[];
  readonly #role: string;
  readonly #indices = new Map<string, number>();

  constructor(role: 'Input' | 'Output', values: ModelInfo['inputs']) {
    this.#role = role.toLowerCase();
    this.labels = values.map(({ name }) => `${role} '${name}'`);
    values.forEach((value, index) => {
      if (!isDataType(value.type)) {
        const message = `${this.labels[index]} has the type ${value.type}, which JavaScript cannot pass. Cast it in the model.`;
        throw new PlateauError('UNSUPPORTED', message, { operators: [] });
      }
      this.#indices.set(value.name, index);
      Object.freeze(Object.freeze(value).dims);
    });
    this.infos = Object.freeze(values as ValueInfo[]);
  }

  indexOf(name: string): number {
    const index = this.#indices.get(name);
    if (index !== undefined) return index;
    const role = this.#role;
    throw invalid(
      `The model has no ${role} '${String(name)}'. Its ${role}s are: ${showNames([...this.#indices.keys()])}.`,
    );
  }
}
