import type { Feeds, Runtime, Scope, Session, TensorLike } from 'plateau-onnx';

const HISTORY_RUNS = 6000;

export const randomInteger = (min: number, max: number): number =>
  min + Math.floor(Math.random() * (max - min + 1));

/** A runtime's memory over its latest runs, as its allocator measured it. */
export class History {
  readonly runs = [0];
  /** The most that was used during each run. */
  readonly peak: number[];
  /** What was still used after each run. */
  readonly live: number[];
  readonly heapBytes: number;
  /** The latest speed, in runs a second, or 0 before one is measured. */
  perSecond = 0;
  onChange: () => void = () => {};

  /** `unit` is what the page calls the runs. */
  constructor(
    private readonly runtime: Runtime,
    readonly unit = 'Runs',
  ) {
    const { heapBytes, usedBytes } = runtime.memory();
    this.heapBytes = heapBytes;
    this.peak = [usedBytes];
    this.live = [usedBytes];
    runtime.resetPeak();
  }

  get liveBytes(): number {
    return this.live[this.live.length - 1];
  }

  /** Adds a point. Its peak is the highest since the point before. */
  record(newRuns = 1): void {
    const { runs, peak, live } = this;
    const { usedBytes, runBytes, peakBytes } = this.runtime.memory();
    this.runtime.resetPeak();
    runs.push(runs[runs.length - 1] + newRuns);
    peak.push(peakBytes);
    // A run that is under way will give its bytes back, so they do not count.
    live.push(usedBytes - runBytes);
    if (runs.length > HISTORY_RUNS) for (const series of [runs, peak, live]) series.shift();
    this.onChange();
  }
}

/** What the memory panel shows. */
export interface Watched {
  readonly name: string;
  readonly history: History;
}

/** A session in a runtime of its own, which the memory panel can also run. */
export class Workload implements Watched {
  readonly history: History;
  /** While this is set, outputs stay in the heap until `release`. */
  keepsOutputs = false;
  keptRuns = 0;
  #scope: Scope | undefined;

  /** `randomFeeds` gives inputs of varying shapes, for a soak. */
  constructor(
    readonly name: string,
    readonly session: Session,
    readonly randomFeeds: () => Feeds,
  ) {
    this.history = new History(session.runtime);
  }

  async run(feeds: Feeds, signal?: AbortSignal): Promise<Record<string, TensorLike>> {
    const { session } = this;
    const scope = this.keepsOutputs ? (this.#scope ??= session.runtime.scope()) : undefined;
    const outputs = await (scope
      ? session.runAsync(feeds, { scope, signal })
      : session.runAsync(feeds, { signal }));
    if (scope) this.keptRuns++;
    this.history.record();
    return outputs;
  }

  release(): void {
    this.#scope?.dispose();
    this.#scope = undefined;
    this.keptRuns = 0;
    this.session.runtime.resetPeak();
    this.history.record(0);
  }
}
