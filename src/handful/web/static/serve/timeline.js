// The windows of one recording, as a strip and as a table. Neighbours with the same answer are one stretch.

import { element, shown } from "./page.js";

const moment = (time) => (typeof time === "number" ? time.toLocaleString(undefined, { useGrouping: false }) : time);

function stretches(windows) {
  const found = [];
  for (const { start, end, prediction, error, unfamiliar } of windows) {
    const text = error ?? `${shown(prediction)}${unfamiliar ? " (unfamiliar)" : ""}`;
    const last = found.at(-1);
    if (last?.text === text && last.end === start) Object.assign(last, { end, windows: last.windows + 1 });
    else found.push({ start, end, prediction, text, windows: 1 });
  }
  return found;
}

// A hue for each class; for numbers, a shade from the lowest to the highest.
function palette(windows, classes) {
  if (classes.length) return (name) => `hsl(${170 + 137.5 * classes.indexOf(name.split("|")[0])} 55% 48%)`;
  const values = windows.map(({ prediction }) => prediction).filter((value) => value !== null);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return (value) => `rgb(var(--accent) / ${0.15 + (0.85 * (value - low)) / (high - low || 1)})`;
}

export function timeline(windows, classes) {
  const [colour, strip] = [palette(windows, classes), element("div", { className: "strip" })];
  const line = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, ...[cell].flat())));
  const table = element("table", {}, line("th", "Start", "End", "Prediction"));
  for (const { start, end, prediction, text, windows: share } of stretches(windows)) {
    const block = element("div", { title: `${moment(start)} to ${moment(end)}: ${text}` });
    const swatch = element("span", { className: "swatch" });
    block.style.flexGrow = share;
    if (prediction !== null) block.style.background = swatch.style.background = colour(prediction);
    strip.append(block);
    table.append(line("td", moment(start), moment(end), [swatch, text]));
  }
  return [strip, element("div", { className: "stretches", tabIndex: 0 }, table)];
}
