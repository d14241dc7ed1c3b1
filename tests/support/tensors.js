// Plain `{ type, dims, data }` tensors, which Plateau and the model builder both accept.

/** The array class of each type that the public API exchanges. */
export const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  bool: Uint8Array,
  string: Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
};

export const sizeOf = (dims) => dims.reduce((product, dim) => product * dim, 1);
export const isFloat = (type) => type.startsWith('float');
export const isTensor = (value) => value?.data !== undefined && value.dims !== undefined;
export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

export function fromHalf(bits) {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

/** The bits of the nearest float16, ties to even. */
export function toHalf(value) {
  if (Number.isNaN(value)) return 0x7e00;
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  const magnitude = Math.abs(value);
  if (magnitude >= 65520) return sign | 0x7c00;
  const exponent = Math.max(Math.floor(Math.log2(magnitude)), -14);
  const steps = magnitude / 2 ** (exponent - 10);
  const rounded = steps % 1 === 0.5 ? 2 * Math.round(steps / 2) : Math.round(steps);
  return sign | (((exponent + 14) << 10) + rounded);
}

function elementConverter(type) {
  if (type === 'float16') return toHalf;
  if (type === 'string') return String;
  return type.endsWith('int64') ? BigInt : Number;
}

/** `values` is a list (a vector unless `dims` is given), one value (a scalar, or a fill), or a function of the index. */
export function tensor(type, values, dims) {
  const isList = typeof values === 'object';
  dims ??= isList ? [values.length] : [];
  const data = new ARRAYS[type](sizeOf(dims));
  if (isList && values.length !== data.length)
    throw new Error(`${values.length} values do not fill [${dims}]`);
  const convert = elementConverter(type);
  const valueAt = typeof values === 'function' ? values : (index) => (isList ? values[index] : values);
  for (let index = 0; index < data.length; index++) data[index] = convert(valueAt(index));
  return { type, dims, data };
}

export const f32 = (values, dims) => tensor('float32', values, dims);
export const i32 = (values, dims) => tensor('int32', values, dims);
export const i64 = (values, dims) => tensor('int64', values, dims);
export const bool = (values, dims) => tensor('bool', values, dims);

/** The elements as values, float16 decoded. */
export const valuesOf = ({ type, data }) => (type === 'float16' ? Float32Array.from(data, fromHalf) : data);
