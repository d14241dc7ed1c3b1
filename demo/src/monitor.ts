// The memory panel: figures, chart, soak and the switch that keeps outputs.
import { PlateauError } from 'plateau-onnx';
import { createChart } from './chart.js';
import { byId, formatCount, formatMib, nextTask, Status } from './dom.js';
import { type Watched, Workload } from './workload.js';

const SOAK_RUNS = 5000;
const SLICE_MILLISECONDS = 20;
// During a soak, drawing at every frame would take the time from the runs.
const SOAK_DRAW_MILLISECONDS = 100;

export class Monitor {
  readonly #status = new Status('memory-status');
  readonly #drawChart = createChart(byId('chart'));
  readonly #soakButton = byId<HTMLButtonElement>('soak');
  readonly #releaseButton = byId<HTMLButtonElement>('release');
  readonly #keepSwitch = byId<HTMLInputElement>('keep');
  #watched: Watched | undefined;
  #soak: AbortController | undefined;
  #isDrawDue = false;

  constructor() {
    this.#soakButton.onclick = () => (this.#soak ? this.#soak.abort() : void this.#runSoak());
    this.#keepSwitch.onchange = () => {
      if (this.#workload) this.#workload.keepsOutputs = this.#keepSwitch.checked;
      this.#status.say(
        this.#keepSwitch.checked
          ? 'Outputs now stay in a scope, as if a program forgot them. Run, and the line climbs.'
          : '',
      );
    };
    this.#releaseButton.onclick = () => {
      this.#soak?.abort();
      this.#workload?.release();
      this.#status.say('One dispose() gave it all back.');
    };
  }

  /** Undefined for a model that the panel can only watch. */
  get #workload(): Workload | undefined {
    return this.#watched instanceof Workload ? this.#watched : undefined;
  }

  show(watched: Watched | undefined): void {
    this.#soak?.abort();
    this.#watched = watched;
    const workload = this.#workload;
    byId('soak-controls').hidden = watched !== workload;
    if (watched) watched.history.onChange = () => this.#drawSoon();
    this.#keepSwitch.checked = workload?.keepsOutputs ?? false;
    this.#keepSwitch.disabled = this.#soakButton.disabled = !workload;
    this.#status.say(watched ? '' : 'No model is loaded.');
    this.#drawSoon();
  }

  async #runSoak(): Promise<void> {
    const workload = this.#workload;
    if (!workload) return;
    const { signal } = (this.#soak = new AbortController());
    const label = this.#soakButton.textContent;
    const { history } = workload;
    const [before, start] = [history.liveBytes, performance.now()];
    // At the same width, a second click still lands on this button.
    this.#soakButton.style.width = `${this.#soakButton.getBoundingClientRect().width}px`;
    this.#soakButton.textContent = 'Stop';
    this.#status.say('Running at varying shapes...');
    let runs = 0;
    try {
      for (let sliceStart = start; runs < SOAK_RUNS; runs++) {
        await workload.run(workload.randomFeeds(), signal);
        if (performance.now() - sliceStart < SLICE_MILLISECONDS) continue;
        history.perSecond = (1000 * (runs + 1)) / (performance.now() - start);
        await nextTask();
        sliceStart = performance.now();
      }
    } catch (error) {
      if (!signal.aborted) return this.#reportFailure(error);
    } finally {
      this.#soak = undefined;
      this.#soakButton.textContent = label;
      this.#soakButton.style.width = '';
      this.#drawSoon();
    }
    if (workload !== this.#workload) return;
    this.#status.say(
      `After ${formatCount(runs)} runs, the live bytes have changed by ${formatCount(history.liveBytes - before)}.`,
    );
  }

  #reportFailure(error: unknown): void {
    const isFull =
      error instanceof PlateauError && error.code === 'OUT_OF_MEMORY' && this.#workload?.keptRuns;
    if (isFull)
      this.#status.say(
        'OUT_OF_MEMORY: kept outputs have filled the heap. It is an ordinary error: dispose them and go on.',
        true,
      );
    else this.#status.fail(error);
  }

  #drawSoon(): void {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    const draw = (): void => {
      this.#isDrawDue = false;
      this.#draw();
    };
    if (this.#soak) setTimeout(draw, SOAK_DRAW_MILLISECONDS);
    else requestAnimationFrame(draw);
  }

  #draw(): void {
    const watched = this.#watched;
    const history = watched?.history;
    const rate = history?.perSecond ? ` at ${formatCount(Number(history.perSecond.toPrecision(2)))}/s` : '';
    byId('memory-of').textContent = watched ? `of ${watched.name}` : '';
    byId('heap-bytes').textContent = history ? formatMib(history.heapBytes) : '-';
    byId('peak-bytes').textContent = history ? formatMib(history.peak.at(-1) ?? 0) : '-';
    byId('live-bytes').textContent = history ? formatCount(history.liveBytes) : '-';
    byId('unit').textContent = history?.unit ?? 'Runs';
    byId('runs').textContent = formatCount(history?.runs.at(-1) ?? 0) + rate;
    this.#releaseButton.disabled = !this.#workload?.keptRuns;
    this.#drawChart(history ?? { runs: [], peak: [], live: [], heapBytes: 0 });
  }
}
