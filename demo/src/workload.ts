import type { Feeds, Scope, Session, TensorLike } from 'plateau-onnx';

const HISTORY_RUNS = 6000;

export const randomInteger = (min: number, max: number): number =>
  min + Math.floor(Math.random() * (max - min + 1));

/** A session in a runtime of its own, with a record of its memory over the latest runs. */
export class Workload {
  readonly history = { runs: [0], peak: [] as number[], live: [] as number[] };
  /** While this is set, outputs stay in the heap until `release`. */
  keepsOutputs = false;
  keptRuns = 0;
  onChange: () => void = () => {};
  #scope: Scope | undefined;

  /** `randomFeeds` gives inputs of varying shapes, for a soak. */
  constructor(
    readonly name: string,
    readonly session: Session,
    readonly randomFeeds: () => Feeds,
  ) {
    const { usedBytes } = session.runtime.memory();
    this.history.peak.push(usedBytes);
    this.history.live.push(usedBytes);
  }

  async run(feeds: Feeds, signal?: AbortSignal): Promise<Record<string, TensorLike>> {
    const { session } = this;
    // memory().peakBytes is the highest ever; the plan has this run's own.
    const peak = session.runtime.memory().usedBytes + session.estimate(feeds).runBytes;
    const scope = this.keepsOutputs ? (this.#scope ??= session.runtime.scope()) : undefined;
    const outputs = await (scope
      ? session.runAsync(feeds, { scope, signal })
      : session.runAsync(feeds, { signal }));
    if (scope) this.keptRuns++;
    this.#record(1, peak);
    return outputs;
  }

  release(): void {
    this.#scope?.dispose();
    this.#scope = undefined;
    this.keptRuns = 0;
    this.#record(0, 0);
  }

  #record(newRuns: number, peakBytes: number): void {
    const { runs, peak, live } = this.history;
    const memory = this.session.runtime.memory();
    runs.push(runs[runs.length - 1] + newRuns);
    peak.push(Math.max(Math.min(peakBytes, memory.peakBytes), memory.usedBytes));
    live.push(memory.usedBytes);
    if (runs.length > HISTORY_RUNS) for (const series of [runs, peak, live]) series.shift();
    this.onChange();
  }
}
