// Plays a constant 1 through the docs' AudioWorklet, and gives the first sample of its first four blocks of sound.
import { start } from './recipe.js';

const [BLOCK, RATE, BLOCKS] = [128, 16384, 600];

const context = new OfflineAudioContext(1, BLOCKS * BLOCK, RATE);
const [source, analyser] = [new ConstantSourceNode(context), new AnalyserNode(context)];
source
  .connect(await start(context))
  .connect(analyser)
  .connect(context.destination);
source.start();

// The worklet is silent until its model has loaded, and an offline context would not wait for that.
for (let block = 1; block < BLOCKS; block++) {
  void context.suspend((block * BLOCK) / RATE).then(() => {
    const heard = new Float32Array(analyser.fftSize);
    analyser.getFloatTimeDomainData(heard);
    if (heard.some(Boolean)) void context.resume();
    else setTimeout(() => context.resume(), 50);
  });
}
const samples = (await context.startRendering()).getChannelData(0);
globalThis.outcome = [...samples.filter((sample, at) => sample !== 0 && at % BLOCK === 0).slice(0, 4)];
