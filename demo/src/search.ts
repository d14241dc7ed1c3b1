import { Tokenizer } from '@huggingface/tokenizers';
import { type Feeds, loadSession, Tensor } from 'plateau-onnx';
import { barItem, byId, coalesced, Status } from './dom.js';
import { offerSources } from './model-source.js';
import { randomInteger, Workload } from './workload.js';

const MODEL_PATH = 'onnx/model_quantized.onnx';
const TOKENIZER_PATH = 'tokenizer.json';
const REPOSITORY = { name: 'Xenova/all-MiniLM-L6-v2', paths: [MODEL_PATH, TOKENIZER_PATH] };
const MOST_TOKENS = 128;
const HEADROOM_BYTES = 8 << 20;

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
  // A text that is too long is cut short, but keeps the token that marks its end.
  ids.splice(MOST_TOKENS - 1, ids.length - MOST_TOKENS);
  const { data, dims } = (await workload.run(toFeeds(ids))).last_hidden_state;
  const sum = new Float32Array(dims[2]);
  (data as Float32Array).forEach((value, index) => (sum[index % sum.length] += value));
  const length = Math.hypot(...sum);
  return sum.map((value) => value / length);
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
  offerSources('search', REPOSITORY, status, async (folder, loading) => {
    const tokenizer = new Tokenizer(await folder.json(TOKENIZER_PATH), {});
    const session = await loadSession(folder.source(MODEL_PATH), {
      maxShapes: toFeeds(Array(MOST_TOKENS).fill(0)),
      headroomBytes: HEADROOM_BYTES,
      ...loading,
    });
    const workload = new Workload('MiniLM', session, randomTokens);
    offer(workload);
    watchText(workload, tokenizer, status);
  });
}
