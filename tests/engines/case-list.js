// Cases as bytes, for any engine to read. Each is the length of its JSON, that JSON, and then its typed arrays.
//
// A case has a `name`, a `model`, and `runs`, each with `feeds` and `expected` outputs. It may also have:
//   load, stream   the options of the load, and of a stream whose steps the runs are
//   tolerance      as `difference` takes it
//   isRandom       only the outputs' types and dims are expected
//   isRefused      the load or a run must fail as UNSUPPORTED
import { isTensor } from '../support/tensors.js';

const tagOf = (value) => Object.prototype.toString.call(value).slice('[object '.length, -1);
const SYMBOL_PREFIX = 'Symbol.for:';

/** The parts of a case's bytes, or none if it holds a value that cannot travel, such as a function. */
export function encodeCase(testCase) {
  const arrays = [];
  let canTravel = true;
  const encode = (value) => {
    const tag = tagOf(value);
    if (ArrayBuffer.isView(value)) {
      arrays.push(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
      return { $array: tag, bytes: value.byteLength };
    }
    if (tag === 'Array') return value.map(encode);
    if (tag === 'Number' && !Number.isFinite(value)) return { $number: String(value) };
    if (['Number', 'String', 'Boolean', 'Null', 'Undefined'].includes(tag)) return value;
    if (isTensor(value)) return { type: value.type, dims: [...value.dims], data: encode(value.data) };
    if (tag !== 'Object') return (canTravel = false);
    const nameOf = (key) => (typeof key === 'symbol' ? SYMBOL_PREFIX + key.description : key);
    const keys = Reflect.ownKeys(value).filter((key) => value[key] !== undefined);
    return { $entries: keys.map((key) => [nameOf(key), encode(value[key])]) };
  };
  const json = new TextEncoder().encode(JSON.stringify(encode(testCase)));
  return canTravel ? [new Uint8Array(Uint32Array.of(json.length).buffer), json, ...arrays] : [];
}

/** Yields each case of a list. */
export function* decodeCases(bytes) {
  let offset = 0;
  // A copy, which is aligned for any type.
  const take = (count) => new Uint8Array(bytes.subarray(offset, (offset += count))).buffer;
  const keyOf = (name) =>
    name.startsWith(SYMBOL_PREFIX) ? Symbol.for(name.slice(SYMBOL_PREFIX.length)) : name;
  const decode = (value) => {
    if (Array.isArray(value)) return value.map(decode);
    if (value?.$array) return new globalThis[value.$array](take(value.bytes));
    if (value?.$number) return Number(value.$number);
    if (value?.$entries)
      return Object.fromEntries(value.$entries.map(([name, item]) => [keyOf(name), decode(item)]));
    return value?.dims ? { ...value, data: decode(value.data) } : value;
  };
  while (offset < bytes.length) {
    const [length] = new Uint32Array(take(4));
    yield decode(JSON.parse(new TextDecoder().decode(take(length))));
  }
}
