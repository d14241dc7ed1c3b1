// SmolLM2's speed on one thread: against native onnxruntime in Node, and against wllama in Chromium.
import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { modelPath } from '../../tests/models/catalog.js';
import { smolLmTokenizer } from '../../tests/models/smollm2.js';
import { callIn } from '../../tests/support/engines.js';
import { onnxPython } from '../../tests/support/onnx/package.js';
import { figure, formatRatio, table } from '../format.js';
import { describeMachine } from '../machine.js';
import { GENAI, publicText } from './inputs.js';
import { DECODED_TOKENS, plateau, PROMPT_TOKENS, timeInRounds } from './timing.js';

const ROUNDS = 5;

async function timeNative(file, prompt) {
  const { python, env } = await onnxPython();
  const script = path.join(import.meta.dirname, 'native.py');
  return JSON.parse(execFileSync(python, [script, file, DECODED_TOKENS, ...prompt].map(String), { env }));
}

async function inChromium(ids) {
  const files = {
    model: await modelPath(`${GENAI}/model.onnx`),
    weights: await modelPath(`${GENAI}/model.onnx.data`),
    gguf: await modelPath('smollm2.gguf'),
    wllamaScript: await modelPath('wllama.js'),
    wllamaBinary: await modelPath('wllama.wasm'),
  };
  const text = (await smolLmTokenizer()).decode(ids);
  return callIn('chromium', 'bench/language/against-wllama.js', { ids, text }, { files });
}

export function languageSpeedTable({ node, chromium, machine, peer }) {
  const line = (title, figures, isPeer) => [
    title,
    ...Object.values(figures).map(
      ({ perSecond, ratio }) => figure(perSecond) + (isPeer ? '' : ` (${formatRatio(ratio)})`),
    ),
  ];
  const lines = [
    line(`Native onnxruntime ${peer}`, node.peer, true),
    line('Plateau in Node', node.float32),
    line('Plateau in Node, float16 cache', node.float16),
    line("Plateau in Node, Optimum's file", node.optimum),
    line('wllama in Chromium', chromium.peer, true),
    line('Plateau in Chromium, float16 cache', chromium.float16),
  ];
  return `${table(['tokens a second', `a prompt of ${PROMPT_TOKENS}`, 'decoding'], lines)}\n\n${machine}.`;
}

export async function measureLanguageSpeed() {
  const prompt = await publicText(PROMPT_TOKENS);
  const file = await modelPath(`${GENAI}/model.onnx`);
  const figures = {
    machine: describeMachine('node'),
    peer: (await timeNative(file, prompt.slice(0, 1))).version,
    node: await timeInRounds(
      {
        peer: () => timeNative(file, prompt),
        float32: await plateau(file, prompt),
        float16: await plateau(file, prompt, { cache: 'float16' }),
        optimum: await plateau(await modelPath('smollm2-optimum/model.onnx'), prompt),
      },
      ROUNDS,
    ),
    chromium: await inChromium(prompt),
  };
  console.log(languageSpeedTable(figures));
  return figures;
}
