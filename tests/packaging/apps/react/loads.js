import { loadSession as load } from 'plateau-onnx';

export const loads = [];

export function loadSession(...args) {
  loads.push(load(...args));
  return loads.at(-1);
}
