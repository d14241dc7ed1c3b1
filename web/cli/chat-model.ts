// A chat model's folder, as exporters and the Hugging Face hub lay it out.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { invalid, showNames } from '../checks.js';
import { type ChatFormat, chatFormat, reading, type Settings } from './chat-format.js';

const readText = (file: string): string =>
  reading(file, () => new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file)));

function readSettings(file: string): Settings {
  if (!existsSync(file)) return {};
  const text = readText(file);
  return reading(file, () => ({ ...(JSON.parse(text) as Settings) }));
}

function findModelFile(folder: string): string {
  const files = [folder, path.join(folder, 'onnx')]
    .filter((place) => existsSync(place))
    .flatMap((place) => readdirSync(place).map((name) => path.join(place, name)))
    .filter((file) => file.endsWith('.onnx'));
  if (files.length === 1) return files[0];
  if (files.length === 0) throw invalid(`${folder} has no .onnx file.`);
  const preferred = ['model_q4.onnx', 'model.onnx'].flatMap((name) =>
    files.filter((file) => path.basename(file) === name),
  );
  if (preferred.length === 0)
    throw invalid(`Give one of these files in place of the folder: ${showNames(files)}.`);
  return preferred[0];
}

/** `location` is the folder, or one of the model files in it. */
export function openChatModel(location: string): ChatFormat & { file: string } {
  const isFolder = statSync(location).isDirectory();
  const file = isFolder ? findModelFile(location) : location;
  const places = isFolder ? [location] : [path.dirname(file), path.join(path.dirname(file), '..')];
  const folder = places.find((place) => existsSync(path.join(place, 'tokenizer.json')));
  if (!folder) throw invalid(`${places[0]} has no tokenizer.json.`);

  const read = (name: string): Settings => readSettings(path.join(folder, name));
  const template = path.join(folder, 'chat_template.jinja');
  const format = chatFormat({
    tokenizer: read('tokenizer.json'),
    tokenizerConfig: read('tokenizer_config.json'),
    template: existsSync(template) ? readText(template) : undefined,
    generationConfig: read('generation_config.json'),
    genaiConfig: read('genai_config.json'),
  });
  return { file, ...format };
}
