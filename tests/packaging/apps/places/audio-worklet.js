import { loadSession, Tensor } from './node_modules/plateau-onnx/dist/index.js';
import { runningSum } from './sample.js';

class RunningSum extends AudioWorkletProcessor {
  constructor({ processorOptions: { wasm } }) {
    super();
    const options = { state: { state: 'next' } };
    loadSession(runningSum, { wasm, stream: options })
      .then((session) => {
        this.stream = session.stream(options);
        this.port.postMessage('ready');
      })
      .catch((error) => this.port.postMessage(`${error}\n${error.stack}`));
  }

  process([[input]], [[output]]) {
    if (this.stream && input) {
      this.stream.step(
        { noisy: new Tensor('float32', input) },
        { into: { clean: new Tensor('float32', output) } },
      );
    }
    return true;
  }
}

registerProcessor('running-sum', RunningSum);
