import { expectMatchesReference } from '../support/index.js';
import { randomExactGraph, randomGraph } from './random-graphs.js';

const GRAPHS = Number(process.env.PLATEAU_RANDOM_GRAPHS ?? 300);
const seeds = Array.from({ length: GRAPHS }, (_, seed) => seed);

test.each(seeds)('random graph %d matches with the passes on and off', async (seed) => {
  const { description, feeds } = randomGraph(seed);
  for (const optimize of [false, true]) {
    const options = {
      atol: 5e-5,
      dynamic: seed % 2 === 1,
      load: { [Symbol.for('plateau.optimize')]: optimize },
    };
    try {
      await expectMatchesReference(description, feeds, options);
    } catch (error) {
      const lines = description.nodes.map(({ opType, input, output }) => `${output} = ${opType}(${input})`);
      throw new Error(`Passes ${optimize ? 'on' : 'off'}: ${error.message}\n${lines.join('\n')}`, {
        cause: error,
      });
    }
  }
});

test.each(seeds.slice(0, GRAPHS / 2))('random graph %d of exact arithmetic matches exactly', (seed) => {
  const { description, feeds } = randomExactGraph(seed);
  return expectMatchesReference(description, feeds, { atol: 0, rtol: 0 });
});
