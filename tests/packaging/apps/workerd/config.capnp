using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [(name = "main", worker = .worker)],
  sockets = [(name = "http", http = (), service = "main")],
);

const worker :Workerd.Worker = (
  modules = [
    (name = "worker.js", esModule = embed "bundle.js"),
    (name = "plateau-onnx/plateau-simd.wasm", wasm = embed "node_modules/plateau-onnx/dist/plateau-simd.wasm"),
  ],
  compatibilityDate = "2025-01-01",
);
