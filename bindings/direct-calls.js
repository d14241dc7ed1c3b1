/* global addToLibrary, wasmTable */
// In a heap that may pass 2 GiB, Embind sends every call through a wrapper that makes a pointer result
// unsigned. Our bindings all return doubles, and the wrapper would be a tenth of a small model's run.
// No setting removes it, so this replaces the private function that makes it. tests/api/boundary.test.js
// fails when Emscripten changes that function or how Embind uses it.
addToLibrary({
  $getDynCaller__deps: ['$wasmTable'],
  $getDynCaller: (_signature, pointer) => wasmTable.get(pointer),
});
