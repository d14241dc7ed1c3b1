// Gets a model's files from the hub or from a visitor's folder, with progress, Cancel and plain errors.
import { type LoadOptions, type ModelSource, PlateauError } from 'plateau-onnx';
import { byId, formatMib, type Status } from './dom.js';

/** A model on the hub, and those of its files that the page uses. */
export interface Repository {
  name: string;
  paths: string[];
}

/** The files of one model, by their paths within its folder. */
export interface ModelFolder {
  paths: string[];
  source(path: string): ModelSource;
  json(path: string): Promise<Record<string, unknown>>;
}

export type Loading = Required<Pick<LoadOptions, 'signal' | 'onProgress'>>;

const HUB = new URL(document.querySelector<HTMLMetaElement>('meta[name=hub]')?.content ?? '', location.href);
const CONNECTION_FAILED = 'the connection failed, or you are offline';
const OTHER_CONTENT = "something else came in its place, such as a network's sign-in page";

const fileName = (path: string): string => path.slice(path.lastIndexOf('/') + 1);
const downloadError = (what: string, reason: string): Error =>
  new Error(`Could not download ${what} from ${HUB.host}: ${reason}. Try again, or use a folder`);

function hubFolder({ name, paths }: Repository, signal: AbortSignal): ModelFolder {
  const source = (path: string): URL => new URL(`${name}/resolve/main/${path}`, HUB);
  async function json(path: string): Promise<Record<string, unknown>> {
    let reason;
    try {
      const response = await fetch(source(path), { signal });
      if (response.ok) return await response.json();
      reason = `it answered ${response.status}`;
    } catch (error) {
      reason = error instanceof SyntaxError ? OTHER_CONTENT : CONNECTION_FAILED;
    }
    throw downloadError(path, reason);
  }
  return { paths, source, json };
}

/** Plateau's messages are for the programmer who chose the URL. A visitor can only try again. */
function explainDownload(error: unknown): unknown {
  if (!(error instanceof PlateauError)) return error;
  if (error.code === 'INVALID_MODEL') return downloadError('the model', OTHER_CONTENT);
  if (error.code !== 'FETCH_FAILED') return error;
  const status = /HTTP (\d+)/.exec(error.message)?.[1];
  return downloadError('the model', status ? `it answered ${status}` : CONNECTION_FAILED);
}

function visitorFolder(files: File[]): ModelFolder {
  const paths = files.map(({ webkitRelativePath }) => webkitRelativePath.replace(/^[^/]*\//, ''));
  function source(path: string): File {
    // Files that were downloaded one by one lie side by side, without the hub's subfolders.
    const file = files[paths.indexOf(path)] ?? files.find(({ name }) => name === fileName(path));
    if (!file) throw new Error(`That folder has no ${fileName(path)}`);
    return file;
  }
  async function json(path: string): Promise<Record<string, unknown>> {
    const text = await source(path).text();
    try {
      return JSON.parse(text);
    } catch {
      throw new Error(`That folder's ${path} is damaged or is not JSON. Download it again`);
    }
  }
  return { paths, source, json };
}

/** Works the controls in `#<panel>-setup`, and hides them once `load` has succeeded. */
export function offerSources(
  panel: string,
  repository: Repository,
  status: Status,
  load: (folder: ModelFolder, loading: Loading) => Promise<void>,
): void {
  const download = byId<HTMLButtonElement>(`${panel}-download`);
  const picker = byId<HTMLInputElement>(`${panel}-folder`);
  const progress = byId<HTMLProgressElement>(`${panel}-progress`);
  const cancel = byId(`${panel}-cancel`);

  function setBusy(isBusy: boolean): void {
    download.disabled = picker.disabled = isBusy;
    progress.hidden = cancel.hidden = !isBusy;
    progress.removeAttribute('value');
  }

  const onProgress: Loading['onProgress'] = ({ phase, done, total }) => {
    if (total) progress.value = done / total;
    if (phase === 'download') progress.ariaValueText = progress.title = formatMib(done);
    status.say(phase === 'download' ? 'Reading the model...' : 'Preparing the model...');
  };

  async function start(files?: File[]): Promise<void> {
    const abort = new AbortController();
    const { signal } = abort;
    cancel.onclick = () => abort.abort();
    setBusy(true);
    status.say('Loading the model...');
    try {
      await load(files ? visitorFolder(files) : hubFolder(repository, signal), { signal, onProgress });
      byId(`${panel}-setup`).hidden = true;
    } catch (error) {
      if (signal.aborted) status.say('Cancelled.');
      else status.fail(files ? error : explainDownload(error));
    }
    setBusy(false);
    picker.value = '';
  }

  download.onclick = () => start();
  picker.onchange = () => picker.files?.length && start([...picker.files]);
}
