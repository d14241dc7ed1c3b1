// The command line's grammar.
import { parseArgs } from 'node:util';
import type { ImageOptions } from '../image/index.js';
import { checkSampling } from '../generate/sampler.js';
import type { GeneratorOptions, SamplingOptions } from '../generate/types.js';
import type { RuntimeOptions } from '../types.js';

export const HELP = `Usage: plateau <command> [model.onnx] [options]

Commands
  inspect <model>  inputs, outputs, unsupported operators and the heaps that it needs
  run <model>      runs once, on the inputs given
  bench <model>    times a run, and each operator in it
  soak [model]     runs many times, and compares the heap before and after
                   (without a model: the embedded digit classifier)
  chat <folder>    talks with a language model: each line of input is a turn

Inputs (bench and soak make up those that are not given)
  -i, --input <name>=<value>  a .npy, .npz, PNG, JPEG or JSON file, or JSON itself: sr=16000, ids=[[1,2]]
  -i, --input <file>          a .npz or JSON file of inputs by name, or a model's only input
  -s, --shape <name>=<dims>   an input's shape, or an output's largest: x=1,3,640,640
  -s, --shape <name>=<length> a named dimension, in all inputs: batch_size=1,sequence_length=512

Pictures (scaled to the input's dims; a float is (byte / 255 - mean) / std)
  --mean <values>, --std <values>  one number, or one for each channel (default: 0 and 1)
  --fit <way>                      stretch (the default) or letterbox
  --channels <order>               rgb (the default) or bgr

Chat
  --max-tokens <count>      the context, which sizes the heap (default: 2048)
  --max-new-tokens <count>  the longest reply
  --cache <type>            float32, float16 or int8 (default: the model's own)
  --system <text>           the system message
  --temperature <t>, --top-k <k>, --top-p <p>, --repetition-penalty <r>, --seed <n>  (default: greedy)

Options
  -o, --output <path>  run: writes a .json, .npy or .npz file, or a folder of .npy files
  -n, --runs <count>   bench (default: two seconds' worth) and soak (default: 10000)
  --heap <size>        the heap, such as 64MiB (default: the one for full speed; not for inspect)
  --threads <count>    default: 1
  --kernels <set>      auto, simd or relaxed
  --json               prints the result, or the error, as JSON
  -h, --help, -v, --version

Exit codes
  0 success   1 a failure, a model that cannot load or a heap that drifted   2 wrong usage`;

export class UsageError extends Error {
  readonly code = 'USAGE';
}

export type PictureOptions = Pick<ImageOptions, 'mean' | 'std' | 'fit' | 'channels'>;

export interface ChatOptions extends Pick<GeneratorOptions, 'maxTokens' | 'cache'> {
  maxNewTokens?: number;
  system?: string;
  sampling: SamplingOptions;
}

export interface Command {
  name: keyof typeof OWN_OPTIONS;
  /** Empty where soak is given none. */
  model: string;
  inputs: string[];
  shapes: Map<string, number[]>;
  picture: PictureOptions;
  chat: ChatOptions;
  output?: string;
  runs?: number;
  runtime: Partial<Omit<RuntimeOptions, 'wasm'>>;
  json: boolean;
}

const CHAT_OPTIONS = {
  'max-tokens': { type: 'string' },
  'max-new-tokens': { type: 'string' },
  cache: { type: 'string' },
  system: { type: 'string' },
  temperature: { type: 'string' },
  'top-k': { type: 'string' },
  'top-p': { type: 'string' },
  'repetition-penalty': { type: 'string' },
  seed: { type: 'string' },
} as const;

const OPTIONS = {
  ...CHAT_OPTIONS,
  input: { type: 'string', short: 'i', multiple: true },
  shape: { type: 'string', short: 's', multiple: true },
  mean: { type: 'string' },
  std: { type: 'string' },
  fit: { type: 'string' },
  channels: { type: 'string' },
  output: { type: 'string', short: 'o' },
  runs: { type: 'string', short: 'n' },
  heap: { type: 'string' },
  threads: { type: 'string' },
  kernels: { type: 'string' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean', short: 'v' },
} as const;

const SHARED_OPTIONS = ['threads', 'kernels'];
const TENSOR_OPTIONS = ['input', 'shape', 'mean', 'std', 'fit', 'channels', 'json'];
const OWN_OPTIONS = {
  inspect: TENSOR_OPTIONS,
  run: [...TENSOR_OPTIONS, 'output', 'heap'],
  bench: [...TENSOR_OPTIONS, 'runs', 'heap'],
  soak: [...TENSOR_OPTIONS, 'runs', 'heap'],
  chat: [...Object.keys(CHAT_OPTIONS), 'heap'],
};

function parseCount(text: string | undefined, option: string): number | undefined {
  if (text === undefined) return undefined;
  if (!/^[1-9]\d{0,14}$/.test(text))
    throw new UsageError(`--${option} takes a whole number from 1 up, not '${text}'.`);
  return Number(text);
}

function parseSize(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const match = /^(\d+(?:\.\d+)?) ?(?:([kmg])(?:i?b)?|b)?$/i.exec(text);
  if (!match) throw new UsageError(`--heap takes bytes, or a size such as 64MiB, not '${text}'.`);
  return Math.ceil(Number(match[1]) * 1024 ** ' kmg'.indexOf(match[2]?.toLowerCase() ?? ' '));
}

function parseShapes(text: string): [string, number[]][] {
  if (/^([^=,]+=\d+,)+[^=,]+=\d+$/.test(text)) return text.split(/,\s*/).flatMap(parseShapes);
  const match = /^(.+)=\[?((?:\d+(?:\s*[,x]\s*\d+)*)?)\]?$/s.exec(text);
  if (!match)
    throw new UsageError(
      `--shape takes a name and dims, such as x=1,3,640,640 or sequence_length=512, not '${text}'.`,
    );
  return [[match[1], match[2].match(/\d+/g)?.map(Number) ?? []]];
}

function parseNumbers(text: string | undefined, option: string): number | number[] | undefined {
  if (text === undefined) return undefined;
  const numbers = text.split(',').map((part) => (part.trim() ? Number(part) : NaN));
  if (!numbers.every(Number.isFinite))
    throw new UsageError(`--${option} takes numbers, such as 0.5 or 0.485,0.456,0.406, not '${text}'.`);
  return numbers.length === 1 ? numbers[0] : numbers;
}

function parseChoice<T extends string>(
  text: string | undefined,
  option: string,
  choices: T[],
): T | undefined {
  if (text === undefined || choices.includes(text as T)) return text as T | undefined;
  throw new UsageError(
    `--${option} takes ${choices.slice(0, -1).join(', ')} or ${choices.at(-1)}, not '${text}'.`,
  );
}

function parseChat(values: Partial<Record<keyof typeof CHAT_OPTIONS, string>>): ChatOptions {
  const number = (text?: string): number | undefined =>
    text === undefined ? undefined : Number(text.trim() || NaN);
  const sampling = {
    temperature: number(values.temperature),
    topK: number(values['top-k']),
    topP: number(values['top-p']),
    repetitionPenalty: number(values['repetition-penalty']),
    seed: number(values.seed),
  };
  try {
    checkSampling(sampling);
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
  return {
    maxTokens: parseCount(values['max-tokens'], 'max-tokens'),
    maxNewTokens: parseCount(values['max-new-tokens'], 'max-new-tokens'),
    cache: parseChoice(values.cache, 'cache', ['float32', 'float16', 'int8']),
    system: values.system,
    sampling,
  };
}

export function parseCommandLine(args: string[]): Command | 'help' | 'version' {
  let parsed;
  try {
    parsed = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  } catch (error) {
    throw new UsageError((error as Error).message.split(/(?<=\.)\s/)[0]);
  }
  const { values, positionals } = parsed;
  const [first, model = '', extra] = positionals;
  if (values.help || first === 'help') return 'help';
  if (values.version) return 'version';
  if (!Object.hasOwn(OWN_OPTIONS, first))
    throw new UsageError(
      `The command must be inspect, run, bench, soak or chat${first ? `, not '${first}'` : ''}.`,
    );
  const name = first as Command['name'];
  if (!model && (name !== 'soak' || positionals.length > 1)) throw new UsageError(`${name} needs a model.`);
  if (extra !== undefined) throw new UsageError(`${name} takes one model, but also got '${extra}'.`);
  const stray = Object.keys(values).find(
    (option) => ![...SHARED_OPTIONS, ...OWN_OPTIONS[name]].includes(option),
  );
  if (stray) throw new UsageError(`${name} takes no --${stray}.`);
  return {
    name,
    model,
    inputs: values.input ?? [],
    shapes: new Map(values.shape?.flatMap(parseShapes)),
    picture: {
      mean: parseNumbers(values.mean, 'mean'),
      std: parseNumbers(values.std, 'std'),
      fit: parseChoice(values.fit, 'fit', ['stretch', 'letterbox']),
      channels: parseChoice(values.channels, 'channels', ['rgb', 'bgr']),
    },
    chat: parseChat(values),
    output: values.output,
    runs: parseCount(values.runs, 'runs'),
    runtime: {
      heapBytes: parseSize(values.heap),
      threads: parseCount(values.threads, 'threads'),
      kernels: parseChoice(values.kernels, 'kernels', ['auto', 'simd', 'relaxed']),
    },
    json: values.json ?? false,
  };
}
