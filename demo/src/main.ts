import { startChat } from './chat.js';
import { startDigit } from './digit.js';
import { byId } from './dom.js';
import { Monitor } from './monitor.js';
import { startOwnModel } from './own-model.js';
import { startSearch } from './search.js';
import type { Watched } from './workload.js';

const PANELS = { digit: startDigit, search: startSearch, chat: startChat, own: startOwnModel };
const ARROWS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

const names = Object.keys(PANELS);
const monitor = new Monitor();
const models = new Map<string, Watched | undefined>();
let selected = '';

function select(name: string): void {
  if (name === selected) return;
  selected = name;
  for (const other of names) {
    byId(other).hidden = other !== name;
    Object.assign(byId(`${other}-tab`), {
      ariaSelected: String(other === name),
      tabIndex: other === name ? 0 : -1,
    });
  }
  monitor.show(models.get(name));
}

select(names[0]);
Object.entries(PANELS).forEach(([name, start], index) => {
  const tab = byId(`${name}-tab`);
  tab.onclick = () => select(name);
  tab.onkeydown = ({ key }) => {
    if (!(key in ARROWS)) return;
    select(names[(index + ARROWS[key] + names.length) % names.length]);
    byId(`${selected}-tab`).focus();
  };
  void start((watched: Watched | undefined) => {
    models.set(name, watched);
    if (name === selected) monitor.show(watched);
  });
});
