import { random } from '../../support/index.js';
import { expectMatchesOnViews, strided } from '../../support/views.js';
import { sweep } from '../sweep.js';

test('DepthToSpace and SpaceToDepth', async () => {
  const rng = random(3);
  for (const blocksize of [1, 2, 2, 3]) {
    for (const mode of ['DCR', 'CRD']) {
      await expectMatchesOnViews('DepthToSpace', [strided(rng, [2, 3 * blocksize ** 2, 4, 5])], {
        blocksize,
        mode,
      });
    }
    await expectMatchesOnViews('SpaceToDepth', [strided(rng, [2, 3, 4 * blocksize, 5 * blocksize])], {
      blocksize,
    });
  }
});

sweep(
  'ReverseSequence',
  (rng, dims, type) => {
    const batch = rng.int(0, 1);
    const lengths = rng.tensor('int64', [dims[batch]], { min: 1, max: dims[1 - batch] });
    return expectMatchesOnViews('ReverseSequence', [strided(rng, dims, type), lengths], {
      batch_axis: batch,
      time_axis: 1 - batch,
    });
  },
  { leastRank: 2, empty: false, cases: 10 },
);
