// The rows of a folder or of a search, a page at a time.

import { $, ask, chip, clamp, clock, element, icon, report, size } from "./parts.js";

const TYPING_MS = 200;

let folder = null;
let current = null; // the recording in the player
let page = 1;
let pages = 1;
let request = null;
let typing = null;

/** Show a folder, and mark the recording `url` in it. */
export function show(newFolder, url) {
  current = url;
  const isListed = streams().some((link) => link.dataset.url === url);
  if (isListed || (newFolder === folder && !$("find").value)) return mark();
  folder = newFolder;
  $("find").value = "";
  turnTo(1, url?.slice(folder.length));
}

/** Open the recording that is `step` rows after the present one. */
export async function openNeighbour(step) {
  const at = streams().findIndex((link) => link.dataset.url === current) + step;
  if (streams()[at]) return streams()[at].click();
  if (page + step < 1 || page + step > pages) return;
  await turnTo(page + step);
  streams().at(step > 0 ? 0 : -1)?.click();
}

const streams = () => [...$("rows").querySelectorAll(".stream")];

function mark() {
  for (const link of streams()) link.ariaCurrent = link.dataset.url === current ? "true" : null;
}

async function turnTo(number, at = "") {
  request?.abort();
  request = new AbortController();
  const { signal } = request;
  const query = { list: "", find: $("find").value, page: number, at };
  try {
    let part;
    do {
      part = await (await ask(folder, query, { signal })).json();
      draw(part);
    } while (part.unread); // the server reads more tags each time
  } catch (error) {
    if (signal.aborted) return;
    for (const id of ["rows", "count"]) $(id).replaceChildren();
    report(error);
  }
}

function draw({ top, rows, total, unread, ...place }) {
  const parts = folder.split("/").slice(0, -1);
  const crumbs = [top, ...parts.map((part) => new URLSearchParams(`x=${part}`).get("x"))];
  $("crumbs").replaceChildren(
    ...crumbs.map((name, depth) => {
      const href = `#${parts.slice(0, depth).map((part) => `${part}/`).join("")}`;
      return Object.assign(element("a", "", name), { href });
    }),
  );
  const [one, many] = $("find").value.trim() ? ["match", "matches"] : ["item", "items"];
  const more = unread ? ` so far; ${unread.toLocaleString()} files left to search` : "";
  $("count").textContent = `${total ? total.toLocaleString() : "No"} ${total === 1 ? one : many}${more}`;
  $("rows").replaceChildren(...rows.map(line));
  ({ page, pages } = place);
  $("pager").hidden = pages < 2;
  $("page").value = page;
  $("page").max = $("pages").textContent = pages;
  $("earlier").disabled = page <= 1;
  $("later").disabled = page >= pages;
  mark();
}

function line(row) {
  const link = element(
    "a",
    row.kind,
    icon(row.kind),
    element("span", "name", element("span", "muted", row.way), row.name),
    row.error ? element("span", "tags fault", row.error) : element("span", "tags", ...(row.tags ?? []).map(chip)),
    element("span", "length", "duration" in row ? clock(row.duration) : ""),
    element("span", "size muted", "size" in row ? size(row.size) : ""),
  );
  link.dataset.url = row.url;
  link.href = row.kind === "file" ? `./${row.url}` : `#${row.url}`;
  return element("li", "", link);
}

async function leaf(number) {
  await turnTo(clamp(Math.round(number) || 1, 1, pages));
  $("listing").scrollIntoView();
}

$("earlier").onclick = () => leaf(page - 1);
$("later").onclick = () => leaf(page + 1);
$("page").onchange = () => leaf($("page").valueAsNumber);
$("find").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => turnTo(1), TYPING_MS);
};
$("find").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  $("rows").querySelector("a")?.focus();
};
// A link to the folder that is being searched changes no address, but should end the search.
$("crumbs").onclick = (event) => event.target.hash === location.hash && show(folder, null);
