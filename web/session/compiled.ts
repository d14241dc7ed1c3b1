// A session in the wasm, with what JavaScript knows of it.
import { MIN_HEAP_BYTES } from '../binary/index.js';
import { checkObject, describe, invalid, showNames } from '../checks.js';
import type { StreamSpec, Workload } from '../engine/generated/protocol.js';
import type { Request } from '../engine/wire.js';
import type { Context } from '../lifetime/context.js';
import type { InputShapes, LoadOptions, MemoryEstimate, StreamOptions } from '../types.js';
import { readFeeds } from './feeds.js';
import type { Sizing } from './heap-choice.js';
import { resolveMaxShapes } from './max-shapes.js';
import { Ports, readDeclared } from './signature.js';
import { Strings } from './strings.js';

const CACHE_TYPES = ['float32', 'float16', 'int8'];

export class Compiled {
  readonly context: Context;
  readonly address: number;
  readonly inputs: Ports;
  readonly outputs: Ports;
  readonly metadata: Readonly<Record<string, string>>;
  readonly #strings: Strings;

  constructor(context: Context, address: number) {
    const { inputs, outputs, metadata } = readDeclared(context.engine.calls.describeSession(address));
    this.context = context;
    this.address = address;
    this.inputs = new Ports('Input', inputs);
    this.outputs = new Ports('Output', outputs);
    this.metadata = Object.freeze(metadata);
    this.#strings = Strings.of(context.engine.calls.describeStrings(address));
  }

  /** A layer for a caller's strings. */
  newStrings(): Strings {
    return new Strings(this.#strings);
  }

  /** Tensors or dims, by name. */
  request(values: InputShapes, what: string, strings = this.newStrings(), allowsDims = true): Request {
    const reader = { context: this.context, inputs: this.inputs, strings: () => strings };
    return { feeds: readFeeds(reader, values, what, allowsDims), strings: reader.strings };
  }

  /** A request that names only a stream's state. */
  stateRequest(state: StreamSpec['state'], values: InputShapes, what: string, strings?: Strings): Request {
    const request = this.request(values, what, strings);
    request.feeds.forEach((_, index) => {
      if (!state.some(({ input }) => input === index))
        throw invalid(`${this.inputs.labels[index]} is in ${what}, but is not part of the stream's state.`);
    });
    return request;
  }

  streamSpec(options: StreamOptions, strings = this.newStrings()): StreamSpec {
    checkObject(options, "A stream's options");
    checkObject(options.state, 'state');
    const { cache = 'float32' } = options;
    if (!CACHE_TYPES.includes(cache))
      throw invalid(`cache must be one of ${showNames(CACHE_TYPES)}, but got ${describe(cache)}.`);
    const state = Object.entries(options.state).map(([input, output]) => ({
      input: this.inputs.indexOf(input),
      output: this.outputs.indexOf(output),
    }));
    const values = this.stateRequest(state, options.initial ?? {}, 'initial', strings);
    this.request(options.feeds ?? {}, 'feeds', strings, false).feeds.forEach((feed, index) => {
      if (state.some(({ input }) => input === index))
        throw invalid(`${this.inputs.labels[index]} is state, so it belongs in initial, not in feeds.`);
      values.feeds[index] = feed;
    });
    return { state, values, capacities: this.request(options.maxShapes ?? {}, 'maxShapes'), cache };
  }

  workload({ maxShapes = [], stream }: Pick<LoadOptions, 'maxShapes' | 'stream'>): Workload {
    const strings = this.newStrings();
    const spec = stream === undefined ? undefined : this.streamSpec(stream, strings);
    const isHeld = (input: number): boolean =>
      spec !== undefined &&
      (spec.values.feeds[input] !== undefined || spec.state.some((pair) => pair.input === input));
    const cases = [maxShapes].flat().map((shapes) => {
      const { given, derived, outputs } = resolveMaxShapes(
        this.inputs.infos,
        this.outputs.infos,
        shapes,
        isHeld,
      );
      const inputs = this.request(given, 'maxShapes', strings);
      for (const [input, dims] of derived) inputs.feeds[input] = { dims };
      return { inputs, outputs };
    });
    return { cases, stream: spec };
  }

  estimate(workload: Workload): MemoryEstimate {
    return this.size(workload).estimate;
  }

  size(workload: Workload): Sizing {
    const { heapBytes, minHeapBytes, plainHeapBytes, boundsData, unbounded, ...parts } =
      this.context.engine.calls.estimate(this.address, workload);
    const bound = unbounded.length > 0 ? 'lower' : boundsData ? 'upper' : 'exact';
    return {
      estimate: {
        heapBytes: Math.max(heapBytes, MIN_HEAP_BYTES),
        minHeapBytes: Math.max(minHeapBytes, MIN_HEAP_BYTES),
        ...parts,
        bound,
        exact: bound === 'exact',
        unbounded,
      },
      plainHeapBytes: Math.max(plainHeapBytes, MIN_HEAP_BYTES),
    };
  }
}
