// Fields for what a model leaves open about its inputs, and tensors that follow them.
import { type DataType, type Feeds, type InputShapes, type ModelInfo, Tensor } from 'plateau-onnx';
import { imageFormOf, likelyDims } from '../../web/cli/guesses.js';
import { create, labelled } from './dom.js';
import { PictureField } from './picture-field.js';
import { randomInteger } from './workload.js';

type Input = ModelInfo['inputs'][number];

/** A tensor this small may decide a shape or a branch, so an estimate gets its values and not only its dims. */
const STEERING_SIZE = 16;
const HALF_ONE = 0x3c00;

const sizeOf = (dims: number[]): number => dims.reduce((a, b) => a * b, 1);
const isInteger = ({ type }: Input): boolean => /int|bool/.test(type);

/** 1 serves as a token, a mask and a length, but not as a sample rate. */
const firstValue = ({ name }: Input): number => (/^(sr|sampl(e|ing)_?rate)$/i.test(name) ? 16000 : 1);

/** The field of an open dimension. Inputs share the field of one that has a name. */
function dimensionLabel({ name, dims }: Input, axis: number): string | undefined {
  const dim = dims?.[axis];
  return typeof dim === 'number' ? undefined : (dim ?? `${name}[${axis}]`);
}

export class InputForm {
  readonly pictures = new Map<string, PictureField>();
  readonly #fields = new Map<string, HTMLInputElement>();

  constructor(
    private readonly inputs: Input[],
    container: HTMLElement,
    onPicture: (field: PictureField, file: File) => void,
  ) {
    const add = (label: string, settings: Partial<HTMLInputElement>): void =>
      void this.#fields.set(label, create('input', settings));
    for (const input of inputs) {
      if (!input.dims) add(`${input.name}: dims`, { value: '1' });
      input.dims?.forEach((_, axis) => {
        const label = dimensionLabel(input, axis);
        if (label !== undefined) add(label, { type: 'number', min: '0' });
      });
      const form = imageFormOf(input);
      // Tokens and sound have two or three axes too, so those must declare three channels.
      const isImage = form && (form.rank === 4 || (form.rank === 3 && form.channels === 3));
      if (isImage && input.dims)
        this.pictures.set(input.name, new PictureField(input.name, input.type as DataType, form, onPicture));
    }
    for (const input of inputs.filter(isInteger))
      add(`${input.name}: value`, { type: 'number', value: String(firstValue(input)) });
    container.replaceChildren(
      create(
        'div',
        { className: 'row' },
        ...[...this.#fields].map(([label, field]) => labelled(label, field)),
      ),
      ...[...this.pictures.values()].map(({ element }) => element),
    );
  }

  /** Fills the open dimensions with one guess after another, for as long as the caller goes on. */
  *guesses(): Generator<void> {
    for (const guess of likelyDims(this.inputs)) {
      guess.forEach((dims, index) => {
        dims.forEach((length, axis) => {
          const label = dimensionLabel(this.inputs[index], axis);
          if (label !== undefined) (this.#fields.get(label) as HTMLInputElement).value = String(length);
        });
      });
      yield;
    }
  }

  /** What an estimate needs, without making the large tensors. */
  shapes(): InputShapes {
    const entries = this.inputs.map((input) => {
      const dims = this.#dims(input, (label) => this.#length(label));
      return [input.name, sizeOf(dims) <= STEERING_SIZE ? this.#filled(input, dims) : dims];
    });
    return Object.fromEntries(entries);
  }

  feeds(): Feeds {
    const entries = this.inputs.map((input) => {
      const dims = this.#dims(input, (label) => this.#length(label));
      return [input.name, this.pictures.get(input.name)?.tensor(dims) ?? this.#filled(input, dims)];
    });
    return Object.fromEntries(entries);
  }

  /** Random inputs in which each open dimension is its field's value, or a half or a quarter of it. */
  smallerFeeds(): Feeds {
    const lengths = new Map<string, number>();
    const lengthOf = (label: string): number => {
      if (!lengths.has(label)) lengths.set(label, Math.ceil(this.#length(label) / 2 ** randomInteger(0, 2)));
      return lengths.get(label) as number;
    };
    return Object.fromEntries(
      this.inputs.map((input) => [input.name, this.#filled(input, this.#dims(input, lengthOf))]),
    );
  }

  #text(label: string, pattern: RegExp, wanted: string): string {
    const text = this.#fields.get(label)?.value ?? '';
    if (!pattern.test(text)) throw new Error(`"${label}" must be ${wanted}`);
    return text;
  }

  #length(label: string): number {
    return Number(this.#text(label, /^\d+$/, 'a whole number from 0 up'));
  }

  #dims(input: Input, lengthOf: (label: string) => number): number[] {
    if (!input.dims) {
      const text = this.#text(`${input.name}: dims`, /^[\d\s,x[\]]*$/, 'whole numbers, such as 1, 3, 224');
      return text.match(/\d+/g)?.map(Number) ?? [];
    }
    return input.dims.map((dim, axis) =>
      typeof dim === 'number' ? dim : lengthOf(dimensionLabel(input, axis) as string),
    );
  }

  /** Floats are random in 0..1, and integers are their field's value. */
  #filled(input: Input, dims: number[]): Tensor {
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
    if (!isInteger(input)) return new Tensor(type, Array.from({ length }, Math.random), dims);
    const value = Number(this.#text(`${input.name}: value`, /^-?\d+$/, 'a whole number'));
    return new Tensor(type, Array<number>(length).fill(value), dims);
  }
}
