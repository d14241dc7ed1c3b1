// `plateau chat`: a conversation in the terminal, one line of input for each turn.
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { invalid } from '../checks.js';
import { PlateauError } from '../errors.js';
import { loadGenerator } from '../generate/load.js';
import type { TokenGenerator } from '../generate/types.js';
import type { Command } from './arguments.js';
import { type ChatFormat, fitting, type Message } from './chat-format.js';
import { openChatModel } from './chat-model.js';
import { printable, type Report, showBytes } from './report.js';

/** A model's text must not steer the terminal either, but its lines and tabs are layout. */
const show = (text: string): void => void process.stdout.write(text.replace(/[^\n\t]+/g, printable));

/** Prints the reply as it comes, and gives its text. A full context or Ctrl-C ends it early. */
async function reply(
  generator: TokenGenerator,
  model: ChatFormat,
  prompt: number[],
  command: Command,
  signal: AbortSignal,
): Promise<string> {
  const { maxNewTokens, sampling } = command.chat;
  const ids: number[] = [];
  let shown = 0;
  const showUpTo = (text: string): void => {
    show(text.slice(shown));
    shown = Math.max(shown, text.length);
  };
  try {
    for await (const id of generator.generate(prompt, {
      ...sampling,
      maxNewTokens,
      stopIds: model.stopIds,
      signal,
    })) {
      ids.push(id);
      // A character may take several tokens, and reads as U+FFFD until the last of them.
      showUpTo(model.decode(ids).replace(/\ufffd+$/, ''));
    }
  } catch (error) {
    if (!(error instanceof PlateauError) || !['ABORTED', 'LIMIT'].includes(error.code)) throw error;
    if (error.code === 'LIMIT')
      console.error('\nplateau: the reply was cut short, since the context is full.');
  }
  const text = model.decode(ids);
  showUpTo(`${text}\n`);
  return text;
}

/** Node would read bytes that are not UTF-8 as U+FFFD, and the model would answer that. */
async function* pipedText(): AsyncGenerator<string> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  const decode = (chunk?: Uint8Array): string => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw invalid('The standard input is not UTF-8 text. Save it as UTF-8.');
    }
  };
  for await (const chunk of process.stdin) yield decode(chunk);
  yield decode();
}

async function converse(generator: TokenGenerator, model: ChatFormat, command: Command): Promise<number> {
  const { system } = command.chat;
  const { maxTokens } = generator;
  const isTerminal = Boolean(process.stdin.isTTY);
  const lines = createInterface(
    isTerminal ? { input: process.stdin, output: process.stderr } : { input: Readable.from(pipedText()) },
  );
  let messages: Message[] = system === undefined ? [] : [{ role: 'system', content: system }];
  let replying: AbortController | undefined;
  let exitCode = 0;
  lines.on('SIGINT', () => (replying ? replying.abort() : lines.close()));
  if (isTerminal) {
    const heap = showBytes(generator.runtime.memory().heapBytes);
    console.error(`A heap of ${heap} holds ${maxTokens} tokens. Ctrl-C stops a reply, and Ctrl-D leaves.`);
  }
  let isOpen = true;
  lines.on('close', () => (isOpen = false));
  const ask = (): void => void (isTerminal && isOpen && lines.prompt());

  async function answer(content: string): Promise<void> {
    const [kept, prompt] = fitting([...messages, { role: 'user', content }], model, maxTokens);
    if (prompt.length > maxTokens) {
      console.error(`plateau: that message makes ${prompt.length} tokens, and --max-tokens is ${maxTokens}.`);
      exitCode = 1;
      return;
    }
    if (kept.length <= messages.length) console.error('plateau: the oldest turns were dropped to make room.');
    replying = new AbortController();
    messages = [
      ...kept,
      { role: 'assistant', content: await reply(generator, model, prompt, command, replying.signal) },
    ];
    replying = undefined;
  }

  try {
    ask();
    for await (const line of lines) {
      if (line.trim()) await answer(line.trim());
      ask();
    }
  } finally {
    lines.close();
  }
  return isTerminal ? 0 : exitCode;
}

export async function chat(command: Command): Promise<Report> {
  const model = openChatModel(command.model);
  const { maxTokens, cache } = command.chat;
  const generator = await loadGenerator(model.file, { ...command.runtime, maxTokens, cache });
  try {
    return { json: () => undefined, lines: [], exitCode: await converse(generator, model, command) };
  } finally {
    generator.dispose();
  }
}
