// What operators may ask about the text of their strings. src/core/text.h describes each function.
import { type TextFunction, TextFunctionNumbers } from './generated/protocol.js';
import { murmurHash } from './murmur-hash.js';
import { fromRe2 } from './re2.js';
import { encodeText } from './text.js';
import type { StringNumbers } from './wire.js';

/** As in TextFailure. */
const FAILURES = { notANumber: -1, badPattern: -2, unavailable: -3, tooLarge: -4 };

const NAMES = Object.keys(TextFunctionNumbers) as TextFunction[];

const lengthOf = (text: string): number => [...text].length;

/** One character at a time, as C does it: so a text keeps its length, and 'ß' stays. */
const mapCharacters = (text: string, change: (char: string) => string): string =>
  text.replace(/[^]/gu, (char) => {
    const changed = change(char);
    return lengthOf(changed) === 1 ? changed : char === 'İ' ? 'i' : char;
  });

/** Returns a function that finds the first match in a text, and of those that start there the longest. */
function longestMatcher(pattern: string): (text: string) => { start: number; end: number } | null {
  const { source, flags } = fromRe2(pattern);
  const first = new RegExp(source, flags);
  return (text) => {
    const found = first.exec(text);
    if (!found) return null;
    // JavaScript settles for the first alternative that matches, so ask for one that ends later.
    const start = found.index;
    for (let end = start + found[0].length; ;) {
      const longer = new RegExp(`(?:${source})(?<=[^]{${lengthOf(text.slice(0, end)) + 1}})`, `${flags}y`);
      longer.lastIndex = start;
      if (!longer.test(text)) return { start, end };
      end = longer.lastIndex;
    }
  };
}

const afterCharacter = (text: string, at: number): number =>
  at + ((text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1);

function findTokens([text, pattern]: string[], leastLength: number): string[] {
  const match = longestMatcher(pattern);
  const tokens: string[] = [];
  for (let rest = text, found; rest && (found = match(rest));) {
    const token = rest.slice(found.start, found.end);
    const isKept = lengthOf(token) >= leastLength;
    if (isKept) tokens.push(token);
    rest = rest.slice(isKept ? found.end : afterCharacter(rest, found.start));
  }
  return tokens;
}

function splitAtPatterns([text, ...patterns]: string[], leastLength: number): string[] {
  let pieces = [text];
  for (const match of patterns.map(longestMatcher)) {
    pieces = pieces.flatMap((rest) => {
      const parts: string[] = [];
      for (let found; rest && (found = match(rest));) {
        parts.push(rest.slice(0, found.start));
        rest = rest.slice(found.end > found.start ? found.end : afterCharacter(rest, found.start));
      }
      return [...parts, rest].filter((part) => lengthOf(part) >= leastLength);
    });
  }
  return pieces;
}

/** Without a delimiter, at runs of spaces. */
function splitAtDelimiter([text, delimiter]: string[], mostCuts: number): string[] {
  const whole = delimiter ? text : text.trim();
  if (!whole) return [];
  if (delimiter) {
    const parts = whole.split(delimiter);
    return mostCuts < 0 || mostCuts >= parts.length
      ? parts
      : [...parts.slice(0, mostCuts), parts.slice(mostCuts).join(delimiter)];
  }
  const words = [...whole.matchAll(/\S+/g)].slice(0, mostCuts < 0 ? undefined : mostCuts + 1);
  return words.map((word, index) => (index === mostCuts ? whole.slice(word.index) : word[0]));
}

/** As C's "%.8g", which onnxruntime uses. */
function formatReal(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'NaN' : value > 0 ? 'INF' : '-INF';
  if (Object.is(value, -0)) return '-0';
  // JavaScript rounds a tie away from zero, and C to an even digit.
  const tie = /^(-?\d\.\d{6}[02468])50*(e.*)/.exec(value.toExponential(60));
  const [digits, exponent] = (tie ? tie[1] + tie[2] : value.toExponential(7)).split('e');
  const power = Number(exponent);
  if (power >= -4 && power < 8) return String(Number(`${digits}e${exponent}`));
  return `${Number(digits)}e${exponent[0]}${exponent.slice(1).padStart(2, '0')}`;
}

function parseReal(text: string): number | undefined {
  const word = /^([+-]?)(inf|infinity|nan)$/i.exec(text.trim());
  if (word) return /nan/i.test(word[2]) ? NaN : Number(`${word[1]}Infinity`);
  return text.trim() && !Number.isNaN(Number(text)) ? Number(text) : undefined;
}

/** A fraction is dropped. */
function parseInteger(text: string): bigint | undefined {
  const digits = /^\s*([+-]?\d+)(\.\d*)?\s*$/.exec(text)?.[1];
  if (digits) return BigInt(digits);
  const real = parseReal(text);
  return real !== undefined && Number.isFinite(real) ? BigInt(Math.trunc(real)) : undefined;
}

function evaluate(
  name: TextFunction,
  words: Uint32Array,
  parameter: number,
  strings: StringNumbers,
): string[] | Uint32Array | undefined {
  const texts = (): string[] => strings.decode(words);
  switch (name) {
    case 'lowercase':
      return [mapCharacters(texts()[0], (char) => char.toLowerCase())];
    case 'uppercase':
      return [mapCharacters(texts()[0], (char) => char.toUpperCase())];
    case 'concatenate':
      return [texts().join('')];
    case 'matchWhole': {
      const [text, pattern] = texts();
      const { source, flags } = fromRe2(pattern);
      return new RegExp(`(?:${new RegExp(source, flags).source})(?![^])`, `${flags}y`).test(text)
        ? [text]
        : [];
    }
    case 'findTokens':
      return findTokens(texts(), parameter);
    case 'splitAtPatterns':
      return splitAtPatterns(texts(), parameter);
    case 'splitAtDelimiter':
      return splitAtDelimiter(texts(), parameter);
    case 'formatInteger':
      return [String(new BigInt64Array(words.buffer)[0])];
    case 'formatUnsigned':
      return [String(new BigUint64Array(words.buffer)[0])];
    case 'formatReal':
      return [formatReal(new Float64Array(words.buffer)[0])];
    case 'parseInteger': {
      const value = parseInteger(texts()[0]);
      return value === undefined ? value : new Uint32Array(BigInt64Array.of(value).buffer);
    }
    case 'parseReal': {
      const value = parseReal(texts()[0]);
      return value === undefined ? value : new Uint32Array(Float64Array.of(value).buffer);
    }
    case 'hashText':
      return Uint32Array.of(murmurHash(encodeText(texts()[0]), parameter));
    case 'hashWords':
      return Uint32Array.of(murmurHash(new Uint8Array(words.buffer), parameter));
  }
}

/** A TextHandler. `words` has a buffer of its own. It never throws. */
export function applyText(
  number: number,
  words: Uint32Array,
  parameter: number,
  results: Uint32Array,
  strings: StringNumbers | undefined,
): number {
  if (!strings) return FAILURES.unavailable;
  try {
    const answer = evaluate(NAMES[number], words, parameter, strings);
    if (!answer) return FAILURES.notANumber;
    results.set(Array.isArray(answer) ? strings.encode(answer.slice(0, results.length)) : answer);
    return answer.length;
  } catch (error) {
    return error instanceof SyntaxError ? FAILURES.badPattern : FAILURES.tooLarge;
  }
}
