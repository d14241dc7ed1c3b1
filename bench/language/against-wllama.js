// Runs in Chromium. wllama is llama.cpp compiled to WebAssembly.
import { DECODED_TOKENS, plateau, PROMPT_TOKENS, timeInRounds } from './timing.js';

// wllama takes many seconds for each.
const ROUNDS = 3;

const QUESTION = '<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n';

const urlOf = (bytes, type) => URL.createObjectURL(new Blob([bytes], { type }));

/** The times are wllama's own, so they leave out the messages to and from its worker. */
async function wllama(prompt, read) {
  const { Wllama } = await import(urlOf(await read('wllamaScript'), 'text/javascript'));
  const wasm = urlOf(await read('wllamaBinary'), 'application/wasm');
  const runtime = new Wllama({ default: wasm }, { suppressNativeLog: true });
  // Its builds for older browsers come from a CDN.
  runtime.setCompat(null);
  await runtime.loadModel([new Blob([await read('gguf')])], { n_threads: 1, n_gpu_layers: 0, n_ctx: 2048 });
  const { choices } = await runtime.createCompletion({
    prompt: QUESTION,
    max_tokens: 8,
    temperature: 0,
  });
  if (!choices[0].text.includes('Paris'))
    throw new Error(`The GGUF file is broken: it answers '${choices[0].text}'.`);
  return async () => {
    const request = {
      prompt,
      max_tokens: DECODED_TOKENS + 1,
      temperature: 0,
      ignore_eos: true,
      cache_prompt: false,
    };
    const { timings } = await runtime.createCompletion(request);
    if (timings.prompt_n !== PROMPT_TOKENS || timings.predicted_n !== DECODED_TOKENS + 1)
      throw new Error(`wllama did other work than Plateau: ${JSON.stringify(timings)}`);
    // Its first token comes with the prompt's step.
    return { prompt: timings.prompt_ms, decoding: timings.predicted_ms };
  };
}

export default async function againstWllama({ ids, text }, read) {
  const externalData = { 'model.onnx.data': await read('weights') };
  return timeInRounds(
    {
      // llama.cpp's cache is float16 too.
      float16: await plateau(await read('model'), ids, { externalData, cache: 'float16' }),
      peer: await wllama(text, read),
    },
    ROUNDS,
  );
}
