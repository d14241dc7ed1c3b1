import { model, x } from './sample.js';

/** Runs the sample with any entry's `loadSession`, and gives its output, or the error as text. */
export async function runSample(loadSession, options) {
  try {
    const session = await loadSession(model, options);
    const { y } = await session.run({ x });
    await session.dispose();
    return [...y.data];
  } catch (error) {
    return `${error.code}: ${error.message}`;
  }
}
