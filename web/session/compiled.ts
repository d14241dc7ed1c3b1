// A session in the wasm, with what JavaScript knows of it.
import { MIN_HEAP_BYTES } from '../binary/index.js';
import { checkObject, invalid } from '../checks.js';
import type { Message, Request } from '../engine/host.js';
import type { Context } from '../lifetime/context.js';
import type { InputShapes, LoadOptions, MemoryEstimate, StreamOptions } from '../types.js';
import { readFeeds } from './feeds.js';
import { Ports, readDeclared } from './signature.js';
import { Strings } from './strings.js';

export interface StreamSpec {
  /** The indices of each input and of the output that feeds it. */
  state: [number, number][];
  values: Request;
  capacities: Request;
}

export const streamMessage = ({ state, values, capacities }: StreamSpec): Required<Message> => ({
  values: [state.length, ...state.flat()],
  requests: [values, capacities],
});

export class Compiled {
  readonly context: Context;
  readonly address: number;
  readonly inputs: Ports;
  readonly outputs: Ports;
  readonly metadata: Readonly<Record<string, string>>;
  #strings: Strings | undefined;

  constructor(context: Context, address: number) {
    const { inputs, outputs, metadata } = readDeclared(context.engine.ask('describeSession', address));
    this.context = context;
    this.address = address;
    this.inputs = new Ports('Input', inputs);
    this.outputs = new Ports('Output', outputs);
    this.metadata = Object.freeze(metadata);
    if ([...inputs, ...outputs].some(({ type }) => type === 'string'))
      this.#strings = Strings.of(context.engine.ask('describeStrings', address).texts());
  }

  /** A layer for a caller's strings. */
  newStrings(): Strings {
    return new Strings(this.#strings);
  }

  /** Tensors or dims, by name. */
  request(values: InputShapes, what: string, strings = this.newStrings(), allowsDims = true): Request {
    const reader = { context: this.context, inputs: this.inputs, strings: () => strings };
    return { feeds: readFeeds(reader, values, what, allowsDims) };
  }

  /** A request that names only a stream's state. */
  stateRequest(state: StreamSpec['state'], values: InputShapes, what: string, strings?: Strings): Request {
    const request = this.request(values, what, strings);
    request.feeds.forEach((_, index) => {
      if (!state.some(([input]) => input === index))
        throw invalid(`${this.inputs.labels[index]} is in ${what}, but is not part of the stream's state.`);
    });
    return request;
  }

  streamSpec(options: StreamOptions, strings = this.newStrings()): StreamSpec {
    checkObject(options, "A stream's options");
    checkObject(options.state, 'state');
    const state = Object.entries(options.state).map(([input, output]): [number, number] => [
      this.inputs.indexOf(input),
      this.outputs.indexOf(output),
    ]);
    const values = this.stateRequest(state, options.initial ?? {}, 'initial', strings);
    this.request(options.feeds ?? {}, 'feeds', strings, false).feeds.forEach((feed, index) => {
      if (state.some(([input]) => input === index))
        throw invalid(`${this.inputs.labels[index]} is state, so it belongs in initial, not in feeds.`);
      values.feeds[index] = feed;
    });
    return { state, values, capacities: this.request(options.maxShapes ?? {}, 'maxShapes') };
  }

  workload({ maxShapes = [], stream }: Pick<LoadOptions, 'maxShapes' | 'stream'>): Message {
    const strings = this.newStrings();
    const cases = [maxShapes].flat().map((shapes) => this.request(shapes, 'maxShapes', strings));
    const spec = stream === undefined ? undefined : streamMessage(this.streamSpec(stream, strings));
    return {
      values: [cases.length, spec ? 1 : 0, ...(spec?.values ?? [])],
      requests: [...(spec?.requests ?? [undefined, undefined]), ...cases],
    };
  }

  estimate(workload: Message): MemoryEstimate {
    const { engine } = this.context;
    engine.send(workload, 'estimate', this.address);
    const reply = engine.reply();
    const figures = {
      heapBytes: Math.max(reply.number(), MIN_HEAP_BYTES),
      weightBytes: reply.number(),
      runBytes: reply.number(),
      streamBytes: reply.number(),
    };
    const unbounded = reply.texts();
    return { ...figures, exact: unbounded.length === 0, unbounded };
  }
}
