// A stand-in for onnxruntime-web. Tensor, env and the checks on arguments are onnxruntime-common's own.
import * as common from 'onnxruntime-common';
import { backend } from './backend.js';

export * from 'onnxruntime-common';

declare module 'onnxruntime-common' {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- adds to onnxruntime's namespace
  namespace Env {
    interface WebAssemblyFlags {
      /** The size of the heap of each session created from now on. By default it follows from the model. */
      heapBytes?: number;
    }
  }
}

let backendName: string | undefined;

/**
 * The backend has a name of its own and is no one's default, so an onnxruntime in the same program
 * neither takes these sessions nor loses its own. The name is unique, as this module may be loaded twice.
 */
function registeredName(): string {
  if (!backendName) common.registerBackend((backendName = `plateau ${Math.random()}`), backend, -1);
  return backendName;
}

function create(model: unknown, ...rest: unknown[]): Promise<InferenceSession> {
  // The options follow a buffer's offset and length.
  const at = typeof rest[0] === 'number' ? 2 : 0;
  const options = rest[at];
  if (options === undefined || (typeof options === 'object' && options !== null)) {
    rest[at] = { ...options, executionProviders: [registeredName()] };
    if (at > 0) rest[1] ??= (model as ArrayBuffer).byteLength - (rest[0] as number);
  }
  return Reflect.apply(common.InferenceSession.create, common.InferenceSession, [model, ...rest]);
}

export const InferenceSession: common.InferenceSessionFactory = /* @__PURE__ */ new Proxy(
  common.InferenceSession,
  {
    get: (target, key) => (key === 'create' ? create : Reflect.get(target, key)),
  },
);

export type InferenceSession = common.InferenceSession;

// eslint-disable-next-line @typescript-eslint/no-namespace -- mirrors onnxruntime's namespace
export declare namespace InferenceSession {
  type SessionOptions = common.InferenceSession.SessionOptions;
  type RunOptions = common.InferenceSession.RunOptions;
  type ExecutionProviderConfig = common.InferenceSession.ExecutionProviderConfig;
  type OnnxValueMapType = common.InferenceSession.OnnxValueMapType;
  type NullableOnnxValueMapType = common.InferenceSession.NullableOnnxValueMapType;
  type FeedsType = common.InferenceSession.FeedsType;
  type FetchesType = common.InferenceSession.FetchesType;
  type ReturnType = common.InferenceSession.ReturnType;
  type ValueMetadata = common.InferenceSession.ValueMetadata;
}

const ort: typeof common = { ...common, InferenceSession };
export default ort;
