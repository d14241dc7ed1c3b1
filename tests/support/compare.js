import { isFloat, valuesOf } from './tensors.js';

const DEFAULT_TOLERANCES = {
  float16: { rtol: 4e-3, atol: 1e-3 },
  float32: { rtol: 1e-4, atol: 1e-5 },
  float64: { rtol: 1e-7, atol: 1e-9 },
};

/** The largest finite value less the smallest, or the magnitude where they are all the same. */
export function rangeOf(values) {
  const { isFinite } = Number;
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    if (!isFinite(value)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return low > high ? 0 : high - low || Math.abs(high);
}

function closeness(type, expected, { rtol, atol, ofRange, integerTolerance = 0 }) {
  const { abs } = Math;
  const { isFinite, isNaN } = Number;
  if (type === 'string') return (a, b) => a === b;
  if (!isFloat(type)) return (a, b) => a - b <= integerTolerance && b - a <= integerTolerance;
  const defaults = ofRange ? { rtol: 0, atol: ofRange * rangeOf(expected) } : DEFAULT_TOLERANCES[type];
  const relative = rtol ?? defaults.rtol;
  const absolute = atol ?? defaults.atol;
  return (a, b) =>
    isFinite(b) ? abs(a - b) <= absolute + relative * abs(b) : a === b || (isNaN(a) && isNaN(b));
}

const signature = ({ type, dims }) => `${type}[${dims}]`;

export function layoutDifference(actual, expected) {
  if (!actual) return 'is missing';
  return signature(actual) === signature(expected)
    ? null
    : `is ${signature(actual)}, expected ${signature(expected)}`;
}

/**
 * Says how two tensors differ, or returns null. Floats may be `atol + rtol * |expected|` apart, or
 * `ofRange` times the range of the expected values; integers `integerTolerance` (default 0).
 */
export function difference(actual, expected, tolerance = {}) {
  const layout = layoutDifference(actual, expected);
  if (layout) return layout;
  const got = valuesOf(actual);
  const wanted = valuesOf(expected);
  if (got.length !== wanted.length) return `has ${got.length} elements, expected ${wanted.length}`;
  const isClose = closeness(expected.type, wanted, tolerance);
  const examples = [];
  let count = 0;
  for (let index = 0; index < wanted.length; index++) {
    if (isClose(got[index], wanted[index])) continue;
    if (count++ < 3) examples.push(`[${index}] is ${got[index]}, expected ${wanted[index]}`);
  }
  return count
    ? `${signature(expected)} differs in ${count} of ${wanted.length}: ${examples.join('; ')}`
    : null;
}

/** Throws unless every expected output is there and close. */
export function expectOutputsClose(actual, expected, tolerance) {
  for (const [name, wanted] of Object.entries(expected)) {
    const found = difference(actual[name], wanted, tolerance);
    if (found) throw new Error(`Output "${name}" ${found}`);
  }
}

export function expectClose(actual, expected, tolerance) {
  const found = difference(actual, expected, tolerance);
  if (found) throw new Error(`The tensor ${found}`);
}
