// Fields for what a model leaves open about its inputs, and random tensors that follow them.
import { type DataType, type Feeds, type InputShapes, type ModelInfo, Tensor } from 'plateau-onnx';
import { create } from './dom.js';
import { randomInteger } from './workload.js';

type Input = ModelInfo['inputs'][number];

/** Inputs this small may steer shapes or branches, so an estimate is given their values. */
const STEERING_SIZE = 16;
const HALF_ONE = 0x3c00;

const sizeOf = (dims: number[]): number => dims.reduce((a, b) => a * b, 1);
const isNumber = ({ type }: Input): boolean => /int|bool/.test(type);

/** A first value for an open dimension: 1 for a batch, and otherwise one that strided models can halve. */
const firstLength = (name: string, axis: number): number => (axis === 0 || /batch/i.test(name) ? 1 : 64);

export class InputForm {
  readonly #fields = new Map<string, HTMLInputElement>();

  constructor(
    private readonly inputs: Input[],
    container: HTMLElement,
  ) {
    const add = (label: string, value: number, settings: Partial<HTMLInputElement>): void => {
      if (!this.#fields.has(label))
        this.#fields.set(label, create('input', { value: String(value), required: true, ...settings }));
    };
    for (const input of inputs) {
      if (!input.dims) add(`${input.name}: dims`, 1, { pattern: '[0-9, ]*', required: false });
      input.dims?.forEach((dim, axis) => {
        if (typeof dim !== 'number')
          add(dim ?? `${input.name}[${axis}]`, firstLength(dim ?? '', axis), { type: 'number', min: '0' });
      });
    }
    for (const { name } of inputs.filter(isNumber)) add(`${name}: value`, 1, { type: 'number' });
    container.replaceChildren(
      ...[...this.#fields].map(([label, field]) => create('label', { className: 'field' }, label, field)),
    );
  }

  /** What an estimate needs, without making the large tensors. */
  shapes(): InputShapes {
    const entries = this.inputs.map((input) => {
      const dims = this.#dims(input, (label) => Number(this.#text(label)));
      return [input.name, sizeOf(dims) <= STEERING_SIZE ? this.#tensor(input, dims) : dims];
    });
    return Object.fromEntries(entries);
  }

  /** With `varied`, each open dimension is its field's value, or a half or a quarter of it. */
  feeds(varied = false): Feeds {
    const shrink = (label: string): number =>
      Math.ceil(Number(this.#text(label)) / 2 ** (varied ? randomInteger(0, 2) : 0));
    const lengths = new Map([...this.#fields.keys()].map((label) => [label, shrink(label)]));
    const entries = this.inputs.map((input) => [
      input.name,
      this.#tensor(
        input,
        this.#dims(input, (label) => lengths.get(label) ?? 1),
      ),
    ]);
    return Object.fromEntries(entries);
  }

  #text(label: string): string {
    return this.#fields.get(label)?.value ?? '';
  }

  #dims({ name, dims }: Input, lengthOf: (label: string) => number): number[] {
    if (!dims) return this.#text(`${name}: dims`).match(/\d+/g)?.map(Number) ?? [];
    return dims.map((dim, axis) => (typeof dim === 'number' ? dim : lengthOf(dim ?? `${name}[${axis}]`)));
  }

  #tensor(input: Input, dims: number[]): Tensor {
    const length = sizeOf(dims);
    const type = input.type as DataType;
    if (type === 'string') return new Tensor(type, Array<string>(length).fill(''), dims);
    if (type === 'float16')
      return new Tensor(
        type,
        new Uint16Array(length).map(() => randomInteger(0, HALF_ONE)),
        dims,
      );
    if (type === 'float32') return new Tensor(type, new Float32Array(length).map(Math.random), dims);
    if (type === 'float64') return new Tensor(type, new Float64Array(length).map(Math.random), dims);
    return new Tensor(type, Array<number>(length).fill(Number(this.#text(`${input.name}: value`))), dims);
  }
}
