const TURN_MILLISECONDS = 120;
const SAMPLE_MILLISECONDS = 2;
const WARM_UP_TURNS = 4;
const LEAST_ROUNDS = 15;

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Times one contender. Calls too short for the clock are timed in batches. */
function stopwatch(contender, steps) {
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
    // Lets the engine install optimised code.
    await sleep(15);
    const samples = [];
    const end = performance.now() + TURN_MILLISECONDS;
    do samples.push(await sample());
    while (performance.now() < end);
    return samples;
  };
}

/**
 * Warms the contenders up, then runs them in turn for about `seconds`. Gives each one's milliseconds per call, and
 * its `ratio` to the first one's. A shared machine changes speed from second to second, so that is taken round by round.
 */
export async function timeInTurn(contenders, { steps = 1, seconds, threads = 1 }) {
  const watches = Object.values(contenders).map((contender) => [contender, stopwatch(contender, steps)]);
  async function round() {
    const turns = [];
    for (const [contender, turn] of watches) {
      turns.push(await turn());
      // The peers' pools spin long after a run.
      if (threads > 1 && !contender.isSynchronous) await sleep(400);
    }
    return turns;
  }
  for (let count = 0; count < WARM_UP_TURNS; count++) await round();
  const rounds = [];
  const end = performance.now() + 1000 * seconds;
  while (rounds.length < LEAST_ROUNDS || performance.now() < end) rounds.push(await round());
  return Object.fromEntries(
    Object.keys(contenders).map((name, index) => {
      const samples = rounds.flatMap((turns) => turns[index]);
      const ratio = median(rounds.map((turns) => median(turns[index]) / median(turns[0])));
      return [name, { median: median(samples), best: Math.min(...samples), ratio }];
    }),
  );
}
