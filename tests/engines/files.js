// Where the lists of cases lie. scripts/engines.mjs fills the folder.
import path from 'node:path';
import { root } from '../../scripts/lib/system.mjs';

const folder = path.join(root, 'build', 'engines');

export const recordedFolder = path.join(folder, 'recorded');
export const listFile = (name) => path.join(folder, `${name}.cases`);
export const countsFile = path.join(folder, 'counts.json');
