// A visitor's own model: what it declares, the heap it needs, a run and its profile.
import {
  estimateMemory,
  type Feeds,
  inspectModel,
  loadSession,
  type LoadOptions,
  type ModelInfo,
  PlateauError,
  type Session,
} from 'plateau-onnx';
import { byId, coalesced, formatMib, MIB, Status, table } from './dom.js';
import { InputForm } from './input-form.js';
import { Workload } from './workload.js';

/** Suggested on top of an estimate that is only a lower bound. */
const INEXACT_HEADROOM_BYTES = 128 * MIB;

interface Model {
  file: File;
  externalData: LoadOptions['externalData'];
  form: InputForm;
}

const roundedMib = (bytes: number): string => String(Math.ceil((100 * bytes) / MIB) / 100);
const formatDims = (dims: readonly unknown[] | null): string =>
  dims ? `[${dims.map((dim) => dim ?? '?').join(', ')}]` : 'any';

function showDeclared(name: string, { inputs, outputs, metadata, missingOperators }: ModelInfo): void {
  const rows = (role: string, values: ModelInfo['inputs']): string[][] =>
    values.map((value) => [role, value.name, value.type, formatDims(value.dims)]);
  const tables = [
    table(name, ['role', 'name', 'type', 'dims'], [...rows('input', inputs), ...rows('output', outputs)]),
  ];
  if (Object.keys(metadata).length)
    tables.push(table('Metadata', ['key', 'value'], Object.entries(metadata)));
  if (missingOperators.length)
    tables.push(
      table(
        'Unsupported operators',
        ['name'],
        missingOperators.map((op) => [op]),
      ),
    );
  byId('declared').replaceChildren(...tables);
}

function showProfile(steps: ReturnType<Session['profile']>): void {
  const operators = new Map<string, { count: number; time: number }>();
  for (const { op, milliseconds } of steps) {
    const { count, time } = operators.get(op) ?? { count: 0, time: 0 };
    operators.set(op, { count: count + 1, time: time + milliseconds });
  }
  const rows = [...operators]
    .sort(([, a], [, b]) => b.time - a.time)
    .map(([op, { count, time }]) => [op, String(count), time.toFixed(2)]);
  byId('profile').replaceChildren(table('Profile', ['operator', 'steps', 'milliseconds'], rows));
}

/** Smaller inputs where the model accepts them, and else those it was run with. */
function variedFeeds(session: Session, form: InputForm, fallback: Feeds): Feeds {
  try {
    const feeds = form.feeds(true);
    return session.estimate(feeds).runBytes <= session.estimate(fallback).runBytes ? feeds : fallback;
  } catch {
    return fallback;
  }
}

async function readModel(files: File[]): Promise<Model> {
  const file = files.find(({ name }) => /\.onnx$/i.test(name)) ?? files[0];
  const info = await inspectModel(file);
  showDeclared(file.name, info);
  if (info.missingOperators.length)
    throw new Error('Plateau cannot run this model: it lacks the operators above');
  const entries = info.externalData.map((location) => {
    const data = files.find(({ name }) => name === location.split('/').at(-1));
    if (!data) throw new Error(`The model's weights are in ${location}: drop both files together`);
    return [location, data];
  });
  return {
    file,
    externalData: Object.fromEntries(entries),
    form: new InputForm(info.inputs, byId('dimensions')),
  };
}

function watchForFiles(onFiles: (files: File[]) => void): void {
  const [zone, picker] = [byId('drop'), byId<HTMLInputElement>('files')];
  const take = (files: FileList | null | undefined): void => void (files?.length && onFiles([...files]));
  picker.onchange = () => {
    take(picker.files);
    picker.value = '';
  };
  // The whole page takes a drop, since the browser would otherwise leave it to open the file.
  document.ondragover =
    document.ondragleave =
    document.ondrop =
      (event) => {
        if (!event.dataTransfer?.types.includes('Files')) return;
        event.preventDefault();
        zone.classList.toggle('over', event.type === 'dragover');
        if (event.type !== 'drop') return;
        byId('own-tab').click();
        take(event.dataTransfer.files);
      };
}

export function startOwnModel(offer: (workload: Workload | undefined) => void): void {
  const status = new Status('own-status');
  const [setup, heap, enlarge] = [
    byId<HTMLFormElement>('setup'),
    byId<HTMLInputElement>('heap'),
    byId('enlarge'),
  ];
  let model: Model | undefined;
  let session: Session | undefined;

  // One thing at a time, so that a slow load cannot overwrite what a later one shows.
  let queue = Promise.resolve();
  const inTurn = (job: () => Promise<void>): Promise<void> => (queue = queue.then(job).catch(report));

  function report(error: unknown): void {
    status.fail(error);
    const needed = error instanceof PlateauError && error.neededBytes;
    if (!needed) return;
    enlarge.hidden = false;
    enlarge.textContent = `Run with ${roundedMib(needed)} MiB`;
    enlarge.onclick = () => {
      heap.value = roundedMib(needed);
      setup.requestSubmit();
    };
  }

  function unload(): void {
    offer(undefined);
    session?.dispose();
    enlarge.hidden = true;
    byId('profile').replaceChildren();
  }

  async function estimate(): Promise<void> {
    if (!model) return;
    byId('need').textContent = '';
    const need = await estimateMemory(model.file, {
      externalData: model.externalData,
      maxShapes: model.form.shapes(),
    });
    byId('need').textContent =
      `It needs a heap of ${need.exact ? '' : 'at least '}${roundedMib(need.heapBytes)} MiB, with ${formatMib(need.weightBytes)} of weights ` +
      `and ${formatMib(need.runBytes)} for a run. ${need.exact ? 'Try a smaller one too.' : 'Some sizes depend on the data.'}`;
    heap.value = roundedMib(need.heapBytes + (need.exact ? 0 : INEXACT_HEADROOM_BYTES));
    status.say('');
  }

  async function open(files: File[]): Promise<void> {
    unload();
    model = undefined;
    setup.hidden = true;
    byId('declared').replaceChildren();
    status.say('Reading the model...');
    model = await readModel(files);
    setup.hidden = false;
    await estimate();
  }

  async function run(): Promise<void> {
    if (!model) return;
    const { file, externalData, form } = model;
    unload();
    status.say('Running...');
    const heapBytes = Math.floor(heap.valueAsNumber * MIB);
    const loaded = (session = await loadSession(file, { externalData, heapBytes, maxShapes: form.shapes() }));
    const feeds = form.feeds();
    const workload = new Workload(file.name, loaded, () => variedFeeds(loaded, form, feeds));
    const outputs = Object.entries(await workload.run(feeds));
    showProfile(loaded.profile(feeds));
    offer(workload);
    status.say(`It gave ${outputs.map(([name, { dims }]) => `${name} ${formatDims(dims)}`).join(', ')}.`);
  }

  watchForFiles((files) => inTurn(() => open(files)));
  byId('dimensions').onchange = coalesced(() => inTurn(estimate), report);
  setup.onsubmit = (event) => {
    event.preventDefault();
    void inTurn(run);
  };
}
