// A whole chat model in a folder. Its tokens are words, and each word has one fixed successor.
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { model } from '../support/index.js';
import { tableDecoder } from './decoders.js';

// In a byte-level vocabulary, Ġ is a space, ě an escape, and Ã© the two bytes of é.
const SPECIAL = ['<end>', '<user>', '<system>', '<assistant>'];
const TOKENS = [...SPECIAL, 'a', 'b', 'Caf', 'Ã', '©', 'Ġopen', 'ě'];
// The template ends with the user's last character, so that decides the reply.
const SUCCESSORS = { a: 'Caf', Caf: 'Ã', Ã: '©', '©': 'Ġopen', b: 'ě' };
const TEMPLATE =
  '{% for m in messages %}<{{ m.role }}>{{ m.content }}{{ eos_token }}{% endfor %}<assistant>{{ messages[-1].content[-1] }}';

export const REPLY_TO_A = 'Café open';

/** `changes` replaces files, or leaves out those that are undefined. */
export function writeChatFolder(changes = {}) {
  const table = TOKENS.map((token) => TOKENS.map((next) => Number(next === (SUCCESSORS[token] ?? '<end>'))));
  const byteLevel = { type: 'ByteLevel', add_prefix_space: false, trim_offsets: true, use_regex: true };
  const files = {
    'onnx/model_q4.onnx': model(tableDecoder(table)),
    'tokenizer.json': JSON.stringify({
      added_tokens: SPECIAL.map((content, id) => ({ id, content, special: true })),
      normalizer: null,
      pre_tokenizer: byteLevel,
      post_processor: null,
      decoder: byteLevel,
      model: { type: 'BPE', vocab: Object.fromEntries(TOKENS.map((token, id) => [token, id])), merges: [] },
    }),
    'tokenizer_config.json': JSON.stringify({ eos_token: '<end>', chat_template: TEMPLATE }),
    ...changes,
  };
  const folder = mkdtempSync(path.join(tmpdir(), 'plateau-chat-'));
  mkdirSync(path.join(folder, 'onnx'));
  for (const [name, content] of Object.entries(files)) {
    if (content !== undefined) writeFileSync(path.join(folder, name), content);
  }
  return folder;
}
