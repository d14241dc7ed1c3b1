const TURN_MILLISECONDS = 120;
const SAMPLE_MILLISECONDS = 2;
const WARM_UP_TURNS = 4;
const LEAST_ROUNDS = 5;

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Times one contender. Calls too short for the clock are timed in batches. */
function stopwatch(contender, steps, threads) {
  let step = 0;
  let batch = 1;

  async function sample() {
    if (step === 0) contender.restart();
    const start = performance.now();
    if (contender.isSynchronous) for (let call = 0; call < batch; call++) contender.run(step);
    else for (let call = 0; call < batch; call++) await contender.run(step);
    const elapsed = performance.now() - start;
    const perCall = elapsed / batch;
    step = (step + 1) % steps;
    if (steps === 1 && elapsed < SAMPLE_MILLISECONDS) batch *= 2;
    return perCall;
  }

  return async function turn() {
    // Lets the previous contender's threads go to sleep, and the engine install optimised code.
    await sleep(threads > 1 ? 400 : 15);
    const samples = [];
    const end = performance.now() + TURN_MILLISECONDS;
    do samples.push(await sample());
    while (performance.now() < end);
    return samples;
  };
}

/** Warms the contenders up, then runs them in turn for about `seconds`. Gives each one's milliseconds per call. */
export async function timeInTurn(contenders, { steps = 1, seconds, threads = 1 }) {
  const entries = Object.entries(contenders).map(([name, contender]) => ({
    name,
    turn: stopwatch(contender, steps, threads),
    samples: [],
  }));
  for (let round = 0; round < WARM_UP_TURNS; round++) for (const { turn } of entries) await turn();
  const end = performance.now() + 1000 * seconds;
  for (let round = 0; round < LEAST_ROUNDS || performance.now() < end; round++) {
    for (const { turn, samples } of entries) samples.push(...(await turn()));
  }
  return Object.fromEntries(
    entries.map(({ name, samples }) => [name, { median: median(samples), best: Math.min(...samples) }]),
  );
}
