// A visitor's own model: what it declares, the heap it needs, a run and its profile.
import {
  estimateMemory,
  type Feeds,
  inspectModel,
  loadSession,
  type LoadOptions,
  type MemoryEstimate,
  PlateauError,
  type Session,
  type Tensor,
} from 'plateau-onnx';
import { byId, coalesced, formatMib, MIB, Status } from './dom.js';
import { HeapSlider } from './heap-slider.js';
import { InputForm } from './input-form.js';
import type { PictureField } from './picture-field.js';
import { declaredTables, outputTable, profileTable } from './results.js';
import { Workload } from './workload.js';

const LARGEST_HEAP_MIB = 4096;

interface Model {
  file: File;
  externalData: LoadOptions['externalData'];
  form: InputForm;
  /** For the dims now in the form. Undefined while the model does not accept them. */
  need?: MemoryEstimate;
  /** The heap to use while the visitor names none. Undefined leaves the choice to loadSession. */
  heapBytes?: number;
}

const hasCode = (error: unknown, code: string): error is PlateauError =>
  error instanceof PlateauError && error.code === code;

/** Smaller inputs where the model accepts them, and else those it was run with. */
function variedFeeds(session: Session, form: InputForm, fallback: Feeds): Feeds {
  try {
    const feeds = form.smallerFeeds();
    return session.estimate(feeds).runBytes <= session.estimate(fallback).runBytes ? feeds : fallback;
  } catch {
    return fallback;
  }
}

async function readModel(
  files: File[],
  onPicture: (field: PictureField, file: File) => void,
): Promise<Model> {
  const file = files.find(({ name }) => /\.onnx$/i.test(name)) ?? files[0];
  const info = await inspectModel(file);
  byId('declared').replaceChildren(...declaredTables(file.name, info));
  if (info.problems.length) throw new Error('Plateau cannot run this model, for the reasons above');
  const entries = info.externalData.map((location) => {
    const data = files.find(({ name }) => name === location.split('/').at(-1));
    if (!data) throw new Error(`The model's weights are in ${location}: drop both files together`);
    return [location, data];
  });
  return {
    file,
    externalData: Object.fromEntries(entries),
    form: new InputForm(info.inputs, byId('dimensions'), onPicture),
  };
}

function showNeed(need: MemoryEstimate | undefined): void {
  if (!need) return byId('need').replaceChildren();
  const size = formatMib(need.heapBytes);
  byId('need').textContent = {
    exact:
      need.minHeapBytes < need.heapBytes
        ? `It needs a heap of ${size} for full speed, and runs in parts in as little as ${formatMib(need.minHeapBytes)}. Move the slider to compare.`
        : `It needs a heap of ${size}. Try a smaller one too.`,
    upper: `It needs a heap of at most ${size}. Some sizes depend on the data, so a smaller one may do.`,
    lower: `It needs a heap of at least ${size}. Some sizes depend on the data, so an automatic heap has room to spare.`,
  }[need.bound];
}

async function estimate(model: Model): Promise<void> {
  model.need = undefined;
  try {
    const { file, externalData, form } = model;
    model.need = await estimateMemory(file, { externalData, maxShapes: form.shapes() });
  } finally {
    model.heapBytes = model.need?.exact ? model.need.heapBytes : undefined;
    showNeed(model.need);
  }
}

/** Leaves the first guess that the model accepts in the form. False if it accepts none. */
async function guessSizes(model: Model): Promise<boolean> {
  for (const guesses = model.form.guesses(); !guesses.next().done;) {
    try {
      await estimate(model);
      return true;
    } catch (error) {
      if (!hasCode(error, 'INVALID_INPUT')) throw error;
    }
  }
  model.form.guesses().next();
  return false;
}

/** Undefined if the field is empty. */
function typedHeapBytes({ value, valueAsNumber, validity }: HTMLInputElement): number | undefined {
  if (value === '' && !validity.badInput) return undefined;
  if (!validity.valid) throw new Error(`The heap must be from 1 to ${LARGEST_HEAP_MIB} MiB, or left empty`);
  return Math.floor(valueAsNumber * MIB);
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
  const setup = byId<HTMLFormElement>('setup');
  const heap = byId<HTMLInputElement>('heap');
  const enlarge = byId('enlarge');
  let model: Model | undefined;
  let session: Session | undefined;

  // One thing at a time, so that a slow load cannot overwrite what a later one shows.
  let queue = Promise.resolve();
  const inTurn = (job: () => Promise<void>): Promise<void> => (queue = queue.then(job).catch(report));

  const slider = new HeapSlider(
    () => {
      heap.value = '';
      showChosenHeap();
    },
    coalesced(() => inTurn(run), report),
  );

  /** The heap to use while the field is empty. */
  const chosenHeapBytes = (): number | undefined => slider.heapBytes ?? model?.heapBytes;

  function showChosenHeap(): void {
    const bytes = model?.need?.exact && chosenHeapBytes();
    heap.placeholder = bytes ? (bytes / MIB).toFixed(2) : 'automatic';
    byId('budget').ariaValueText = bytes ? formatMib(bytes) : null;
  }

  function offerHeaps(): void {
    slider.offer(model?.need);
    showChosenHeap();
  }

  function report(error: unknown): void {
    status.fail(error);
    if (!hasCode(error, 'OUT_OF_MEMORY') || !error.neededBytes || !model?.need) return;
    enlarge.hidden = false;
    if (model.need.exact || error.neededBytes <= model.need.heapBytes) return;
    // The run has found sizes that the estimate could not know, and may find larger ones yet.
    showNeed((model.need = { ...model.need, heapBytes: error.neededBytes }));
    model.heapBytes = Math.min(2 * error.neededBytes, LARGEST_HEAP_MIB * MIB);
  }

  function unload(): void {
    offer(undefined);
    session?.dispose();
    enlarge.hidden = true;
    byId('results').replaceChildren();
  }

  async function usePicture(field: PictureField, file: File): Promise<void> {
    await field.use(file);
    byId('run').textContent = 'Run on the picture';
    status.say('');
  }

  async function open(files: File[]): Promise<void> {
    const [pictureField] = model?.form.pictures.values() ?? [];
    if (files.every(({ type }) => type.startsWith('image/'))) {
      if (!pictureField) throw new Error('That is a picture. First drop a model that takes one');
      return usePicture(pictureField, files[0]);
    }
    unload();
    model = undefined;
    setup.hidden = true;
    heap.value = '';
    byId('run').textContent = 'Run on random input';
    byId('declared').replaceChildren();
    status.say('Reading the model...');
    model = await readModel(files, (field, file) => inTurn(() => usePicture(field, file)));
    slider.moveToFull();
    const isGuessed = await guessSizes(model).finally(offerHeaps);
    setup.hidden = false;
    status.say(isGuessed ? '' : 'Enter the sizes that this model expects: the usual ones do not suit it.');
  }

  async function estimateAgain(): Promise<void> {
    if (!model) return;
    await estimate(model).finally(offerHeaps);
    status.say('');
  }

  async function run(): Promise<void> {
    if (!model) return;
    const { file, externalData, form } = model;
    const heapBytes = typedHeapBytes(heap) ?? chosenHeapBytes();
    const maxShapes = form.shapes();
    unload();
    status.say('Running...');
    const loaded = (session = await loadSession(file, { externalData, heapBytes, maxShapes }));
    const feeds = form.feeds();
    const workload = new Workload(file.name, loaded, () => variedFeeds(loaded, form, feeds));
    const start = performance.now();
    const outputs = (await workload.run(feeds)) as Record<string, Tensor>;
    const milliseconds = performance.now() - start;
    // A first run also pays for compiling and for new pages, so heaps are compared by their second.
    const again = performance.now();
    const steps = loaded.profile(feeds);
    slider.record(workload.history.heapBytes, performance.now() - again);
    byId('results').replaceChildren(outputTable(outputs), profileTable(steps));
    loaded.runtime.resetPeak();
    offer(workload);
    status.say(`The run took ${milliseconds.toFixed(1)} ms.`);
  }

  watchForFiles((files) => inTurn(() => open(files)));
  const onSizeChange = coalesced(() => inTurn(estimateAgain), report);
  byId('dimensions').onchange = ({ target }) => {
    if (target instanceof HTMLInputElement && target.type !== 'file') onSizeChange();
  };
  setup.onsubmit = (event) => {
    event.preventDefault();
    void inTurn(run);
  };
  enlarge.onclick = () => {
    heap.value = '';
    slider.moveToFull();
    showChosenHeap();
    setup.requestSubmit();
  };
}
