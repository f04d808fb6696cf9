// The address after "#" says what is shown: a folder "a/b/", or a recording "a/b/c.wav?t=12.5".

import * as listing from "./listing.js";
import { $, report } from "./parts.js";
import * as player from "./player.js";

const KEYS = {
  " ": player.toggle,
  arrowleft: (event) => player.skip(event.shiftKey ? -60 : -5),
  arrowright: (event) => player.skip(event.shiftKey ? 60 : 5),
  "+": () => player.zoom(2),
  "=": () => player.zoom(2),
  "-": () => player.zoom(0.5),
  c: player.nextChannel,
  i: player.startRange,
  o: player.endRange,
  escape: player.clearRange,
  l: player.link,
  p: () => listing.openNeighbour(-1),
  n: () => listing.openNeighbour(1),
};

async function route(playing) {
  const [url, query] = location.hash.slice(1).split("?");
  const folder = url.slice(0, url.lastIndexOf("/") + 1);
  report();
  listing.show(folder, url);
  if (url === folder) return player.close();
  try {
    await player.open(url, new URLSearchParams(query), playing);
    scrollTo(0, 0);
  } catch (error) {
    player.close();
    report(error);
  }
}

addEventListener("hashchange", () => route(true));
addEventListener("keydown", (event) => {
  const { target, key } = event;
  const isTyping = target.matches("input:not([type=range])");
  const isItsOwn = key === " " && target.matches("button, select");
  if (isTyping || isItsOwn || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = key === "/" ? () => $("find").select() : player.isOpen() && KEYS[key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action(event);
});
// After a click, Space should play, and not press the same button again.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
route(false);
