// Numbers as people read them, and elements that hold users' names only as text.

export const $ = (id) => document.getElementById(id);

export function clock(seconds, digits = 0) {
  const rounded = Number(seconds.toFixed(digits));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export function secondsOf(clock) {
  return clock.split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
}

export function bytes(count) {
  const power = Math.min(Math.floor(Math.log10(Math.max(count, 1) / 0.9995) / 3), 4);
  return `${Number((count / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

// A copy of a template, with a text for each selector.
export function filled(template, texts) {
  const element = $(template).content.firstElementChild.cloneNode(true);
  for (const [selector, text] of Object.entries(texts)) element.querySelector(selector).textContent = text;
  return element;
}
