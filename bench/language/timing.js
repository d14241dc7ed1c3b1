// Times the reading of a prompt, and the decoding after it. This file also runs in browsers.
import { mapValues } from '../../tests/support/tensors.js';
import { median } from '../timing.js';

export const PROMPT_TOKENS = 256;
export const DECODED_TOKENS = 32;

/**
 * `start()` begins a reply from an empty cache, and gives its tokens. The first token ends the prompt's time.
 * The result is a contender: it gives the milliseconds of both parts.
 */
export const timingReplies = (start) => async () => {
  const times = [performance.now()];
  for (const tokens = start(); times.length < DECODED_TOKENS + 2; times.push(performance.now()))
    await tokens.next();
  return { prompt: times[1] - times[0], decoding: times.at(-1) - times[1] };
};

export async function plateau(model, prompt, options) {
  const { loadGenerator } = await import('../../dist/generate.js');
  const generator = await loadGenerator(model, { maxTokens: 2048, ...options });
  return timingReplies(() => {
    generator.reset();
    return generator.generate(prompt);
  });
}

/** Gives each contender's tokens a second, and its speed over that of `peer`, which is taken round by round. */
export async function timeInRounds(contenders, roundCount) {
  const rounds = [];
  // The first round warms up.
  for (let round = 0; round <= roundCount; round++) {
    const times = {};
    for (const [name, time] of Object.entries(contenders)) times[name] = await time();
    if (round > 0) rounds.push(times);
  }
  return mapValues(contenders, (_, name) =>
    mapValues({ prompt: PROMPT_TOKENS, decoding: DECODED_TOKENS }, (tokens, part) => ({
      perSecond: (1000 * tokens) / median(rounds.map((times) => times[name][part])),
      ratio: median(rounds.map((times) => times.peer[part] / times[name][part])),
    })),
  );
}
