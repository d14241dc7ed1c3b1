// Runs once before Jest starts its workers, which would otherwise each make the same files.
import { onnxPackage } from './onnx/package.js';

export default async function setUp() {
  await onnxPackage();
}
