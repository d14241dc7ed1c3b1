import { checkedDims, invalid, showDims } from '../checks.js';
import { countOf, type ElementType, elementType, type NumberArray } from '../elements.js';
import type { Placed } from '../engine/wire.js';
import { Tensor } from '../tensor.js';
import type { DataType, HeapTensor, TensorData, TensorLike } from '../types.js';
import type { Context } from './context.js';
import { Handle } from './handle.js';

export function checkHoldable(type: ElementType, what: string): void {
  if (type.name === 'string') throw invalid(`${what} cannot be of strings, which stay in JavaScript.`);
}

export class HeapTensorHandle<T extends DataType = DataType> extends Handle implements HeapTensor<T> {
  readonly type: T;
  readonly dims: readonly number[];
  readonly #placed: Placed;

  static zeros<T extends DataType>(context: Context, name: T, shape: readonly number[]): HeapTensorHandle<T> {
    const what = 'A heap tensor';
    const type = elementType(name, what);
    const dims = checkedDims(shape, what);
    checkHoldable(type, what);
    const bytes = countOf(dims) * type.size;
    const { address, allocation } = context.engine.calls.createAllocation(bytes);
    context.engine.host.bytes.fill(0, address, address + bytes);
    return new HeapTensorHandle(context, { type, dims, address }, allocation, '');
  }

  /** Takes over `allocation`, which holds `placed`. */
  constructor(context: Context, placed: Placed, allocation: number, name: string) {
    const { type, dims } = placed;
    const label = `${name && `${name}: `}${type.name}${showDims(dims)}`;
    super(
      context,
      context.claim('tensor', label, countOf(dims) * type.size, 'destroyAllocation', allocation),
    );
    this.type = type.name as T;
    this.dims = Object.freeze(dims.slice());
    this.#placed = placed;
  }

  get placed(): Placed {
    this.claim.check();
    return this.#placed;
  }

  get data(): TensorData[T] {
    return this.expose(this.dims) as TensorData[T];
  }

  /** A view that the caller may keep for longer than this handle. */
  expose(dims: readonly number[]): NumberArray {
    const { type, address } = this.placed;
    this.claim.exposed = true;
    return this.context.engine.host.view(type, address, countOf(dims));
  }

  view(shape: readonly number[]): TensorLike & { readonly data: TensorData[T] } {
    const dims = checkedDims(shape, 'The view');
    if (countOf(dims) > countOf(this.placed.dims))
      throw invalid(
        `A view of dims ${showDims(dims)} does not fit in a tensor of dims ${showDims(this.dims)}.`,
      );
    return new HeapView(this, dims) as ReturnType<HeapTensor<T>['view']>;
  }

  copy(): Tensor<T> {
    const { placed } = this;
    return new Tensor(this.type, this.context.engine.host.copyOut(placed) as TensorData[T], placed.dims);
  }
}

export class HeapView<T extends DataType = DataType> implements TensorLike {
  readonly type: T;
  readonly dims: readonly number[];
  readonly #whole: HeapTensorHandle<T>;

  constructor(whole: HeapTensorHandle<T>, dims: number[]) {
    this.type = whole.type;
    this.dims = Object.freeze(dims);
    this.#whole = whole;
    Object.freeze(this);
  }

  get whole(): HeapTensorHandle<T> {
    return this.#whole;
  }

  get data(): TensorData[T] {
    return this.#whole.expose(this.dims) as TensorData[T];
  }
}
