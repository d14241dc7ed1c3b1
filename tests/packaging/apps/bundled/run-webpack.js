import webpack from 'webpack';

const [entry, path] = process.argv.slice(2);
const resolve = entry.includes('aliased') ? { alias: { 'onnxruntime-web': 'plateau-onnx/ort' } } : {};
webpack({ mode: 'production', entry, output: { path }, resolve, performance: false }, (error, stats) => {
  if (error || stats.hasErrors() || stats.hasWarnings()) throw error ?? new Error(stats.toString());
});
