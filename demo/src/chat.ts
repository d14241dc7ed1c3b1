// A conversation with a language model, whose heap is fixed before the first word.
import { PlateauError } from 'plateau-onnx';
import { loadGenerator, type TokenGenerator } from 'plateau-onnx/generate';
import { type ChatFormat, chatFormat, fitting, type Message } from '../../web/cli/chat-format.js';
import { byId, create, formatCount, nextTask, Status } from './dom.js';
import { type ModelFolder, offerSources, type Repository } from './model-source.js';
import { History, type Watched } from './workload.js';

const REPOSITORY: Repository = {
  name: 'HuggingFaceTB/SmolLM2-135M-Instruct',
  paths: ['onnx/model_q4.onnx', 'tokenizer.json', 'tokenizer_config.json'],
};
const MAX_TOKENS = 2048;
const LONGEST_REPLY = 512;

function modelPath({ paths }: ModelFolder): string {
  const models = paths.filter((path) => path.endsWith('.onnx'));
  if (models.length === 0) throw new Error('That folder has no .onnx file');
  const named = (name: string): string | undefined => models.find((path) => `/${path}`.endsWith(`/${name}`));
  const chosen = models.length === 1 ? models[0] : (named('model_q4.onnx') ?? named('model.onnx'));
  if (!chosen) throw new Error('That folder has several models. Name the one to use model.onnx');
  return chosen;
}

async function readFormat(folder: ModelFolder): Promise<ChatFormat> {
  const optional = async (path: string): Promise<Record<string, unknown> | undefined> =>
    folder.paths.includes(path) ? folder.json(path) : undefined;
  const template = folder.paths.includes('chat_template.jinja') && folder.source('chat_template.jinja');
  return chatFormat({
    tokenizer: await folder.json('tokenizer.json'),
    tokenizerConfig: await folder.json('tokenizer_config.json'),
    template: template instanceof File ? await template.text() : undefined,
    generationConfig: await optional('generation_config.json'),
    genaiConfig: await optional('genai_config.json'),
  });
}

class Conversation {
  readonly #log = byId('chat-log');
  #messages: Message[] = [];

  constructor(
    private readonly generator: TokenGenerator,
    private readonly format: ChatFormat,
    private readonly history: History,
    private readonly status: Status,
  ) {}

  clear(): void {
    this.#messages = [];
    this.#log.replaceChildren();
    this.status.say('');
  }

  /** Calls `onTaken` once the message is known to fit. */
  async answer(content: string, signal: AbortSignal, onTaken: () => void): Promise<void> {
    const [kept, prompt] = fitting([...this.#messages, { role: 'user', content }], this.format, MAX_TOKENS);
    if (prompt.length >= MAX_TOKENS)
      throw new Error(
        `That message makes ${formatCount(prompt.length)} tokens, and the heap holds ${formatCount(MAX_TOKENS)}. Shorten it`,
      );
    onTaken();
    const notes =
      kept.length <= this.#messages.length ? ['The oldest turns were forgotten to make room.'] : [];
    const shown = create('li', { className: 'assistant', ariaBusy: 'true' });
    this.#log.append(create('li', { className: 'user' }, content), shown);
    this.#show(shown, '');
    const ids: number[] = [];
    try {
      await this.#generate(prompt, ids, shown, signal);
    } catch (error) {
      const isFull = error instanceof PlateauError && error.code === 'LIMIT';
      if (!isFull && !signal.aborted) throw error;
      notes.push(isFull ? 'The context is full, so the reply was cut short.' : 'Stopped.');
    } finally {
      const reply = this.format.decode(ids);
      this.#messages = [...kept, { role: 'assistant', content: reply }];
      this.#show(shown, reply);
      shown.ariaBusy = 'false';
    }
    const speed = ids.length > 1 ? ` at ${this.history.perSecond.toFixed(1)} a second` : '';
    const held = `The cache holds ${formatCount(this.generator.length)} of ${formatCount(MAX_TOKENS)}.`;
    this.status.say([`${ids.length} token${ids.length === 1 ? '' : 's'}${speed}.`, held, ...notes].join(' '));
  }

  /** Adds the reply's tokens to `ids`, and shows them as they come. */
  async #generate(prompt: number[], ids: number[], shown: HTMLElement, signal: AbortSignal): Promise<void> {
    const { generator, format, history, status } = this;
    const onProgress = ({ done, total }: { done: number; total: number }): void =>
      status.say(
        done < total ? `Reading: ${formatCount(done)} of ${formatCount(total)} tokens...` : 'Writing...',
      );
    const options = { maxNewTokens: LONGEST_REPLY, stopIds: format.stopIds, signal, onProgress };
    let firstTime = 0;
    for await (const id of generator.generate(prompt, options)) {
      // The first token's time is mostly that of reading the prompt, so the speed is of those after it.
      if (ids.length === 0) firstTime = performance.now();
      else history.perSecond = (1000 * ids.length) / Math.max(performance.now() - firstTime, 0.1);
      ids.push(id);
      history.record();
      // A character may take several tokens, and reads as U+FFFD until the last of them.
      this.#show(shown, format.decode(ids).replace(/\ufffd+$/, ''));
      await nextTask();
    }
  }

  /** Keeps the end in view, unless the visitor has scrolled up to read. */
  #show(item: HTMLElement, text: string): void {
    const log = this.#log;
    const isAtEnd = text === '' || log.scrollHeight - log.scrollTop - log.clientHeight < 30;
    item.textContent = text;
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  }
}

function takeMessages(conversation: Conversation, status: Status): void {
  const form = byId<HTMLFormElement>('chat-form');
  const field = byId<HTMLInputElement>('message');
  const send = byId<HTMLButtonElement>('send');
  const stop = byId<HTMLButtonElement>('chat-stop');
  const clear = byId<HTMLButtonElement>('chat-clear');
  function setBusy(isBusy: boolean): void {
    send.disabled = clear.disabled = isBusy;
    stop.disabled = !isBusy;
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (send.disabled || !field.value.trim()) return;
    const abort = new AbortController();
    stop.onclick = () => abort.abort();
    setBusy(true);
    try {
      await conversation.answer(field.value.trim(), abort.signal, () => (field.value = ''));
    } catch (error) {
      status.fail(error);
    }
    setBusy(false);
  };
  clear.onclick = () => conversation.clear();
  form.hidden = false;
}

export function startChat(offer: (watched: Watched) => void): void {
  const status = new Status('chat-status');
  offerSources('chat', REPOSITORY, status, async (folder, loading) => {
    const path = modelPath(folder);
    const format = await readFormat(folder);
    const generator = await loadGenerator(folder.source(path), {
      maxTokens: MAX_TOKENS,
      cache: 'float16',
      externalData: (location) => folder.source(path.replace(/[^/]*$/, () => location.replace(/^\.\//, ''))),
      ...loading,
    });
    const history = new History(generator.runtime, 'Tokens');
    offer({ name: 'the chat model', history });
    takeMessages(new Conversation(generator, format, history, status), status);
    status.say(`Ready. The heap already has room for ${formatCount(MAX_TOKENS)} tokens of conversation.`);
  });
}
