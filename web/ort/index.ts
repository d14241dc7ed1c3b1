// A stand-in for onnxruntime-web. Tensor, env and the checks on arguments are onnxruntime-common's own.
import * as common from 'onnxruntime-common';
import { VERSION } from '../binary/host.js';
import type { MemoryStats } from '../types.js';
import { backend, type Handler } from './backend.js';

export * from 'onnxruntime-common';

declare module 'onnxruntime-common' {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- adds to onnxruntime's namespace
  namespace Env {
    interface WebAssemblyFlags {
      /**
       * The size of the heap of each session created from now on, which then never changes. By default it
       * follows from the model, and a session moves to a larger heap when a run does not fit.
       */
      heapBytes?: number;
    }
  }

  interface InferenceSession {
    /** The session's heap and its peak. Only Plateau's sessions have this. */
    memory?(): Promise<MemoryStats>;
  }
}

type Env = common.Env & { readonly versions: { readonly plateau: string } };

/** `versions.web` stays unset: a library that sees it downloads onnxruntime-web's binary. */
function markedEnv(): Env {
  Object.assign(common.env.versions, { plateau: VERSION });
  return common.env as Env;
}

export const env: Env = /* @__PURE__ */ markedEnv();

let backendName: string | undefined;

/**
 * The backend has a name of its own and is no one's default, so an onnxruntime in the same program
 * neither takes these sessions nor loses its own. The name is unique, as this module may be loaded twice.
 */
function registeredName(): string {
  if (!backendName) common.registerBackend((backendName = `plateau ${Math.random()}`), backend, -1);
  return backendName;
}

async function create(model: unknown, ...rest: unknown[]): Promise<InferenceSession> {
  // The options follow a buffer's offset and length.
  const at = typeof rest[0] === 'number' ? 2 : 0;
  const options = rest[at];
  if (options === undefined || (typeof options === 'object' && options !== null)) {
    rest[at] = { ...options, executionProviders: [registeredName()] };
    if (at > 0) rest[1] ??= (model as ArrayBuffer).byteLength - (rest[0] as number);
  }
  const session = await Reflect.apply(common.InferenceSession.create, common.InferenceSession, [
    model,
    ...rest,
  ]);
  // onnxruntime-common makes the session, and gives a backend no way to add to it.
  const { handler } = session as { handler: Handler };
  return Object.assign(session, { memory: handler.memory });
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

const ort: typeof common & { env: Env } = { ...common, env, InferenceSession };
export default ort;
