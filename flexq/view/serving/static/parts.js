// What the page's modules share. Names and tags reach the page only as text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function icon(name) {
  const made = $("play").firstChild.cloneNode(true);
  made.firstChild.setAttribute("href", `#icon-${name}`);
  return made;
}

export const chip = ([name, text]) => element("span", "tag", element("i", "", name), text);

export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

/** The address of a file or folder, whose `url` is escaped already. */
export const address = (url, query) => `./${url}?${new URLSearchParams(query)}`;

/** Fetch, and throw the server's own words if it refuses. */
export async function ask(url, query, options) {
  const response = await fetch(address(url, query), options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer.");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

/** Show an error, or with none take the last one away. */
export function report(error) {
  if (error?.name === "AbortError") return;
  $("problem").hidden = !error;
  $("problem").textContent = error?.message.replace(/^./, (first) => first.toUpperCase()) ?? "";
}

$("problem").onclick = () => report();

/** Seconds as [h:]m:ss, with so many decimals. */
export function clock(seconds, decimals = 0) {
  const [whole, fraction] = seconds.toFixed(decimals).split(".");
  const two = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  const minutes = whole < 3600 ? Math.floor(whole / 60) : `${Math.floor(whole / 3600)}:${two(whole / 60)}`;
  return `${minutes}:${two(whole)}${fraction ? `.${fraction}` : ""}`;
}

/** The inverse of `clock`, which takes plain seconds too. NaN for anything else. */
export function seconds(text) {
  if (!/^(\d+:){0,2}\d+(\.\d*)?$/.test(text.trim())) return NaN;
  return text.split(":").reduce((total, part) => 60 * total + Number(part), 0);
}

export function size(bytes) {
  const power = clamp(Math.floor(Math.log10(bytes) / 3), 0, 4);
  const value = bytes / 1000 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
