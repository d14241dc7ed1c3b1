import { loadSession } from 'plateau-onnx';
import { runSample } from '../../use.js';

export const dynamic = 'force-dynamic';

export async function GET() {
  return Response.json({
    server: await runSample(loadSession),
    threads: await runSample(loadSession, { threads: 2 }),
  });
}
