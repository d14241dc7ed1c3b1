// Chooses the next token from the logits. The options act in the order of Hugging Face's transformers:
// the penalty, the temperature, top-k, top-p.
import { checkWhole, describe, invalid } from '../checks.js';
import { PlateauError } from '../errors.js';
import type { SamplingOptions } from './types.js';

function checkNumber(
  value: unknown,
  what: string,
  range: string,
  isInRange: (value: number) => boolean,
): void {
  if (value !== undefined && !(Number.isFinite(value) && isInRange(value as number)))
    throw invalid(`${what} must be a number ${range}, but got ${describe(value)}.`);
}

export function checkSampling({ temperature, topK, topP, repetitionPenalty, seed }: SamplingOptions): void {
  checkNumber(temperature, 'temperature', 'from 0 up', (value) => value >= 0);
  checkNumber(topP, 'topP', 'above 0, up to 1', (value) => value > 0 && value <= 1);
  checkNumber(repetitionPenalty, 'repetitionPenalty', 'above 0', (value) => value > 0);
  checkWhole(topK, 'topK', 1);
  checkWhole(seed, 'seed', 0);
}

/** MurmurHash3's finaliser: each bit of the input changes about half of the result's. */
function scramble(bits: number): number {
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) >>> 0;
}

/** Like Math.random, but the same on every engine. */
function seededRandom(seed: number): () => number {
  let counter = scramble(seed ^ scramble(seed / 2 ** 32));
  return () => scramble((counter = (counter + 0x9e3779b9) | 0)) / 2 ** 32;
}

function likeliest(scores: Float32Array): number {
  let best = -1;
  let highest = -Infinity;
  for (let id = 0, count = scores.length; id < count; id++) {
    const score = scores[id];
    if (score > highest) {
      highest = score;
      best = id;
    }
  }
  if (best < 0)
    throw new PlateauError(
      'INVALID_MODEL',
      'The model gave no token a score: its logits are NaN or -Infinity.',
    );
  return best;
}

/** Gives ids from the highest weight down. A binary heap sorts only as much of the vocabulary as is taken. */
function* descending(weights: Float32Array): Generator<number> {
  const heap = new Int32Array(weights.length);
  let size = 0;
  for (let id = 0; id < weights.length; id++) if (weights[id] > 0) heap[size++] = id;
  const sink = (place: number): void => {
    const id = heap[place];
    for (let child = 2 * place + 1; child < size; child = 2 * place + 1) {
      if (child + 1 < size && weights[heap[child + 1]] > weights[heap[child]]) child++;
      if (weights[heap[child]] <= weights[id]) break;
      heap[place] = heap[child];
      place = child;
    }
    heap[place] = id;
  };
  for (let place = (size >> 1) - 1; place >= 0; place--) sink(place);
  while (size > 0) {
    yield heap[0];
    heap[0] = heap[--size];
    sink(0);
  }
}

/** The first of `ids`: at most `count`, and no more once their weights have reached `mass`. */
function take(ids: Iterable<number>, weights: Float32Array, count: number, mass: number): [number[], number] {
  const taken: number[] = [];
  let sum = 0;
  for (const id of ids) {
    sum += weights[id];
    if (taken.push(id) >= count || sum >= mass) break;
  }
  return [taken, sum];
}

export class Sampler {
  readonly #temperature: number;
  readonly #topK: number;
  readonly #topP: number;
  readonly #penalty: number;
  readonly #random: () => number;
  readonly #seen: Set<number>;

  constructor({ temperature, topK, topP, repetitionPenalty, seed }: SamplingOptions, prompt: number[]) {
    this.#temperature = temperature ?? (topK === undefined && topP === undefined ? 0 : 1);
    this.#topK = topK ?? Infinity;
    this.#topP = topP ?? 1;
    this.#penalty = repetitionPenalty ?? 1;
    this.#random = seed === undefined ? Math.random : seededRandom(seed);
    this.#seen = new Set(prompt);
  }

  /** Overwrites the logits. */
  choose(logits: Float32Array): number {
    const penalty = this.#penalty;
    if (penalty !== 1) for (const id of this.#seen) logits[id] *= logits[id] > 0 ? 1 / penalty : penalty;
    const best = likeliest(logits);
    const id = this.#temperature === 0 || logits[best] === Infinity ? best : this.#draw(logits, best);
    this.#seen.add(id);
    return id;
  }

  #draw(weights: Float32Array, best: number): number {
    const [highest, temperature] = [weights[best], this.#temperature];
    let total = 0;
    for (let id = 0; id < weights.length; id++) {
      weights[id] = Math.exp((weights[id] - highest) / temperature) || 0;
      total += weights[id];
    }
    let candidates: Iterable<number> =
      this.#topK < Infinity || this.#topP < 1 ? descending(weights) : weights.keys();
    if (this.#topK < Infinity) [candidates, total] = take(candidates, weights, this.#topK, Infinity);
    if (this.#topP < 1) [candidates, total] = take(candidates, weights, Infinity, this.#topP * total);
    let left = this.#random() * total;
    for (const id of candidates) if ((left -= weights[id]) < 0) return id;
    // Rounding left a remainder.
    return best;
  }
}
