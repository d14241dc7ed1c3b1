// Turns a conversation into ids, and ids into text, with Hugging Face's packages. It needs nothing of Node.
import { Template } from '@huggingface/jinja';
import { Tokenizer } from '@huggingface/tokenizers';
import { reasonOf } from '../binary/host.js';
import { invalid } from '../checks.js';

export interface Message {
  role: 'system' | 'user' | 'assistant';
  content: string;
}

export interface ChatFormat {
  stopIds: number[];
  /** The conversation, followed by the start of the assistant's turn. */
  encode(messages: Message[]): number[];
  decode(ids: number[]): string;
}

/** The settings that are read, from all of the JSON files. */
export interface Settings {
  chat_template?: string | { name: string; template: string }[];
  eos_token_id?: number | number[];
  model?: Settings;
  [name: string]: unknown;
}

/** Turns a library's error about a file's content into one that names the file. */
export function reading<T>(file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw invalid(`${file} cannot be used: ${reasonOf(error)}.`);
  }
}

/** The content of a model's files, with JSON parsed. */
export interface ChatFiles {
  tokenizer: Settings;
  tokenizerConfig: Settings;
  /** chat_template.jinja, which newer models have in place of a setting. */
  template?: string;
  generationConfig?: Settings;
  genaiConfig?: Settings;
}

function readTemplate({ template, tokenizerConfig: { chat_template: setting } }: ChatFiles): Template {
  const text =
    template ?? (Array.isArray(setting) ? setting.find(({ name }) => name === 'default')?.template : setting);
  if (!text)
    throw invalid('The model has no chat template, in chat_template.jinja or tokenizer_config.json.');
  return reading('The chat template', () => new Template(text));
}

/** `bos_token` and the like, which templates use. Each is written as text, or as an object that holds it. */
function specialTokens(settings: Settings): Record<string, string | undefined> {
  const textOf = (token: unknown): string | undefined =>
    typeof token === 'string' ? token : (token as { content?: string } | null)?.content;
  const names = Object.keys(settings).filter((name) => name.endsWith('_token'));
  return Object.fromEntries(names.map((name) => [name, textOf(settings[name])]));
}

export function chatFormat(files: ChatFiles): ChatFormat {
  const tokenizer = reading('tokenizer.json', () => new Tokenizer(files.tokenizer, files.tokenizerConfig));
  const template = readTemplate(files);
  const tokens = specialTokens(files.tokenizerConfig);
  const stopIds = [
    tokens.eos_token === undefined ? undefined : tokenizer.token_to_id(tokens.eos_token),
    files.generationConfig?.eos_token_id,
    files.genaiConfig?.model?.eos_token_id,
  ];
  return {
    stopIds: stopIds.flatMap((ids) => ids ?? []),
    encode(messages) {
      const text = reading('The chat template', () =>
        template.render({ ...tokens, messages, add_generation_prompt: true }),
      );
      return tokenizer.encode(text, { add_special_tokens: false }).ids;
    },
    // Cleaning up spaces would change text that has been shown already.
    decode: (ids) =>
      ids.length > 0
        ? tokenizer.decode(ids, { skip_special_tokens: true, clean_up_tokenization_spaces: false })
        : '',
  };
}

/** Forgets the oldest turns until a quarter of the context is free for the reply, or only the newest is left. */
export function fitting(messages: Message[], format: ChatFormat, maxTokens: number): [Message[], number[]] {
  const first = messages[0].role === 'system' ? 1 : 0;
  for (const kept = [...messages]; ; kept.splice(first, 2)) {
    const prompt = format.encode(kept);
    if (prompt.length <= 0.75 * maxTokens || kept.length === first + 1) return [kept, prompt];
  }
}
