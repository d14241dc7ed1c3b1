const TURN_MILLISECONDS = 120;
const SAMPLE_MILLISECONDS = 2;
const WARM_UP_MILLISECONDS = 1200;
const LEAST_ROUNDS = 7;

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Times one contender. Calls too short for the clock are timed in batches. */
function stopwatch(contender) {
  let batch = 1;

  async function sample() {
    const start = performance.now();
    if (contender.isSynchronous) for (let call = 0; call < batch; call++) contender.run();
    else for (let call = 0; call < batch; call++) await contender.run();
    const elapsed = performance.now() - start;
    const perCall = elapsed / batch;
    if (elapsed < SAMPLE_MILLISECONDS) batch *= 2;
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
export async function timeInTurn(contenders, { seconds, threads = 1, leastRounds = LEAST_ROUNDS }) {
  const watches = Object.values(contenders).map((contender) => [contender, stopwatch(contender)]);
  async function round() {
    const turns = [];
    for (const [contender, turn] of watches) {
      turns.push(await turn());
      // The peers' threads keep spinning long after a run, which would slow the next contender.
      if (threads > 1 && !contender.isSynchronous) await sleep(400);
    }
    return turns;
  }
  const warm = performance.now() + WARM_UP_MILLISECONDS;
  while (performance.now() < warm) await round();
  const rounds = [];
  const end = performance.now() + 1000 * seconds;
  while (rounds.length < leastRounds || performance.now() < end) rounds.push(await round());
  return Object.fromEntries(
    Object.keys(contenders).map((name, index) => {
      const samples = rounds.flatMap((turns) => turns[index]);
      const ratio = median(rounds.map((turns) => median(turns[index]) / median(turns[0])));
      return [name, { median: median(samples), best: Math.min(...samples), ratio }];
    }),
  );
}
