// The public types that describe a tensor. Their comments are written for the package's users.

/** float16 is held as bits; a Float16Array is accepted as input. */
export interface TensorData {
  float32: Float32Array;
  float64: Float64Array;
  float16: Uint16Array;
  bool: Uint8Array;
  string: string[];
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
}
export type DataType = keyof TensorData;

/** Any object of this shape is accepted, onnxruntime's tensors included. */
export interface TensorLike {
  readonly type: string;
  readonly data: ArrayBufferView | readonly string[];
  readonly dims: readonly number[];
}
