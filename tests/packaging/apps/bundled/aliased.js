import ort from 'onnxruntime-web';
import { InferenceSession } from 'onnxruntime-web/wasm';
import { model, x } from './sample.js';

InferenceSession.create(model)
  .then((session) => session.run({ x: new ort.Tensor(x.type, x.data, x.dims) }))
  .then(({ y }) => [...y.data], String)
  .then((aliased) => (globalThis.outcome = { aliased }));
