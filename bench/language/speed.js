// SmolLM2's speed on one thread: against native onnxruntime in Node, and against wllama in Chromium.
import { modelPath } from '../../tests/models/catalog.js';
import { lastToken } from '../../tests/models/checks.js';
import { carryingCache, smolLmTokenizer } from '../../tests/models/smollm2.js';
import { callIn } from '../../tests/support/engines.js';
import { figure, formatRatio, table } from '../format.js';
import { describeMachine, versionOf } from '../machine.js';
import { GENAI, nativeSession, publicText } from './inputs.js';
import { plateau, PROMPT_TOKENS, timeInRounds, timingReplies } from './timing.js';

const ROUNDS = 5;

async function native(prompt) {
  const session = await nativeSession();
  return timingReplies(async function* () {
    const step = carryingCache(session.run, GENAI);
    for (let ids = prompt; ; yield) ids = [lastToken(await step(ids))];
  });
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
    peer: versionOf('onnxruntime-node'),
    node: await timeInRounds(
      {
        peer: await native(prompt),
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
