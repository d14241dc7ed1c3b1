import { Tokenizer } from '@huggingface/tokenizers';
import { type Feeds, loadSession, type ModelSource, Tensor } from 'plateau-onnx';
import { barItem, byId, coalesced, formatMib, Status } from './dom.js';
import { randomInteger, Workload } from './workload.js';

const HUB = 'https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main';
const MODEL_FILE = 'model_quantized.onnx';
const TOKENIZER_FILE = 'tokenizer.json';
const MOST_TOKENS = 128;
const HEADROOM_BYTES = 8 << 20;

interface Files {
  model: ModelSource;
  tokenizer: Blob | Response;
}

function toFeeds(ids: number[]): Feeds {
  const tensor = (values: number[]): Tensor => new Tensor('int64', values, [1, ids.length]);
  return {
    input_ids: tensor(ids),
    attention_mask: tensor(ids.map(() => 1)),
    token_type_ids: tensor(ids.map(() => 0)),
  };
}

const randomTokens = (): Feeds =>
  toFeeds(Array.from({ length: randomInteger(3, 32) }, () => randomInteger(1000, 30000)));

/** The mean of the tokens' vectors, scaled to length 1. */
async function embed(workload: Workload, tokenizer: Tokenizer, text: string): Promise<Float32Array> {
  const { ids } = tokenizer.encode(text);
  // A long text keeps its start and its end mark.
  ids.splice(MOST_TOKENS - 1, ids.length - MOST_TOKENS);
  const { data, dims } = (await workload.run(toFeeds(ids))).last_hidden_state;
  const sum = new Float32Array(dims[2]);
  (data as Float32Array).forEach((value, index) => (sum[index % sum.length] += value));
  const length = Math.hypot(...sum);
  return sum.map((value) => value / length);
}

async function hubFiles(signal: AbortSignal): Promise<Files> {
  const tokenizer = await fetch(`${HUB}/${TOKENIZER_FILE}`, { signal }).catch(() => undefined);
  if (!tokenizer?.ok) {
    const reason = tokenizer ? `it answered ${tokenizer.status}` : 'you may be offline';
    throw new Error(`Could not download ${TOKENIZER_FILE} from huggingface.co: ${reason}`);
  }
  return { model: `${HUB}/onnx/${MODEL_FILE}`, tokenizer };
}

function folderFiles(files: File[]): Files {
  const [model, tokenizer] = [MODEL_FILE, TOKENIZER_FILE].map((name) => {
    const file = files.find((candidate) => candidate.name === name);
    if (!file) throw new Error(`That folder has no ${name}`);
    return file;
  });
  return { model, tokenizer };
}

/** Ranks the sentences now, and whenever they or the query change. */
function watchText(workload: Workload, tokenizer: Tokenizer, status: Status): void {
  const [query, sentences] = [byId<HTMLInputElement>('query'), byId<HTMLTextAreaElement>('sentences')];
  let known = new Map<string, Float32Array>();

  async function rank(): Promise<void> {
    const wanted = query.value.trim();
    const lines = sentences.value
      .split('\n')
      .map((line) => line.trim())
      .filter(Boolean);
    const vectors = new Map<string, Float32Array>();
    for (const text of [wanted, ...lines])
      vectors.set(text, known.get(text) ?? (await embed(workload, tokenizer, text)));
    known = vectors;
    const vectorOf = (text: string): Float32Array => vectors.get(text) as Float32Array;
    const ranked = (wanted ? lines : [])
      .map((text) => ({
        text,
        score: vectorOf(text).reduce((sum, value, at) => sum + value * vectorOf(wanted)[at], 0),
      }))
      .sort((a, b) => b.score - a.score);
    byId('ranking').replaceChildren(
      ...ranked.map(({ text, score }) => barItem(text, score, score.toFixed(2))),
    );
    status.say(
      ranked.length ? `Closest: ${ranked[0].text}` : 'Type something to search for, and some sentences.',
    );
  }

  const update = coalesced(rank, (error) => status.fail(error));
  query.oninput = sentences.oninput = update;
  update();
}

export function startSearch(offer: (workload: Workload) => void): void {
  const status = new Status('search-status');
  const progress = byId<HTMLProgressElement>('download-progress');
  const [download, folder] = [byId<HTMLButtonElement>('download'), byId<HTMLInputElement>('folder')];

  function setBusy(isBusy: boolean): void {
    download.disabled = folder.disabled = isBusy;
    progress.hidden = byId('cancel').hidden = !isBusy;
    progress.removeAttribute('value');
  }

  async function load(getFiles: (signal: AbortSignal) => Files | Promise<Files>): Promise<void> {
    const abort = new AbortController();
    byId('cancel').onclick = () => abort.abort();
    setBusy(true);
    status.say('Loading the model...');
    try {
      const files = await getFiles(abort.signal);
      const tokenizer = new Tokenizer(JSON.parse(await files.tokenizer.text()), {});
      const session = await loadSession(files.model, {
        maxShapes: toFeeds(Array(MOST_TOKENS).fill(0)),
        headroomBytes: HEADROOM_BYTES,
        signal: abort.signal,
        onProgress({ phase, done, total }) {
          if (total) progress.value = done / total;
          if (phase === 'download') progress.ariaValueText = progress.title = formatMib(done);
          status.say(phase === 'download' ? 'Downloading the model...' : 'Preparing the model...');
        },
      });
      const workload = new Workload('MiniLM', session, randomTokens);
      byId('search-setup').hidden = true;
      offer(workload);
      watchText(workload, tokenizer, status);
    } catch (error) {
      if (abort.signal.aborted) status.say('Cancelled.');
      else status.fail(error, 'The rest of the page still works.');
    }
    setBusy(false);
    folder.value = '';
  }

  download.onclick = () => load(hubFiles);
  folder.onchange = () => load(() => folderFiles([...(folder.files ?? [])]));
}
