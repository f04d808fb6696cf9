// The list of versions, and that of the results of blind tests.

import { $, bytes, clock, filled } from "./text.js";

export function showVersions(versions, choose) {
  const rows = versions.map((version, index) => {
    const row = filled("version", {
      kbd: index + 1,
      b: version.name,
      ".size": version.size === null ? "" : (version.is_size_estimated ? "about " : "") + bytes(version.size),
      ".details": details(version, versions[0]).join(" · "),
      ".kbps": version.kbps === null ? "" : `${version.kbps.toFixed(version.kbps < 100 ? 1 : 0)} kb/s`,
      ".note": version.note,
    });
    row.disabled = !version.has_audio;
    row.onclick = () => choose(index);
    return row;
  });
  $("versions").replaceChildren(...rows);
  const options = versions.map((version, index) => new Option(version.name, index));
  const chosen = $("against").value;
  $("against").replaceChildren(...options.filter((_, index) => index && versions[index].has_audio));
  for (const option of $("against").options) option.selected = option.value === chosen;
}

function details(version, original) {
  const { rate, channels, size, delay_ms: delay, gain_db: gain } = version;
  const layout = `${rate / 1000} kHz ${["mono", "stereo"][channels - 1] ?? `× ${channels} channels`}`;
  if (version === original) return ["The original", layout];
  return [
    size !== null && `${Number(((100 * size) / original.size).toPrecision(2))}% of the size`,
    (rate !== original.rate || channels !== original.channels) && layout,
    Math.abs(delay) >= 0.05 && `moved ${Math.abs(delay).toFixed(1)} ms ${delay > 0 ? "earlier" : "later"}`,
    Math.abs(gain) >= 0.05 && `turned ${gain > 0 ? "up" : "down"} ${Math.abs(gain).toFixed(1)} dB`,
  ].filter(Boolean);
}

export function showResults(tests) {
  const rows = tests.filter((test) => test.state !== "running").map((test) => {
    const isScored = test.state === "finished";
    const row = filled("score", {
      b: isScored
        ? `${test.right} of ${test.trials} right, p = ${Number(test.p_value.toPrecision(2))}`
        : `Given up after ${test.answered} of ${test.trials} trials`,
      ".muted": test.b.name + (test.start ? `, from ${clock(test.start)}` : "") + (test.channel ? `, channel ${test.channel}` : ""),
      ".verdict": isScored ? verdict(test) : "",
    });
    row.classList.toggle("significant", isScored && test.significant);
    return row;
  });
  $("scores").replaceChildren(...rows.reverse());
  const scored = tests.filter((test) => test.state === "finished");
  const best = Math.min(...scored.map((test) => test.p_value));
  $("luck").textContent =
    scored.length > 1 && scored.some((test) => test.significant)
      ? `Each test is another chance to be lucky. For the best of these ${scored.length}, ` +
        `p is at most ${Number(Math.min(best * scored.length, 1).toPrecision(2))}.`
      : "";
}

function verdict({ significant, p_value: p }) {
  return significant
    ? `This is evidence that you hear a difference: guessing does this well once in ${Math.floor(1 / p).toLocaleString("en")} tests.`
    : "This does not show that you hear a difference: guessing does this well too often. Nor does it prove that there is none.";
}
