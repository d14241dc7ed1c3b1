export default { resolve: { alias: { 'onnxruntime-web': 'plateau-onnx/ort' } } };
