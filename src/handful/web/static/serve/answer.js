// One row of an answer, as a card. It shows whichever columns the row has.

import { element } from "./page.js";

const BARS = 5;
const SHOWN_ELSEWHERE = /^(id|prediction|confidence|error|unfamiliar|unfamiliarity|p\(.*\))$/s;

const shown = (value) =>
  typeof value === "number"
    ? value.toLocaleString(undefined, { maximumSignificantDigits: 5 })
    : String(value).replaceAll("|", ", ");

export const warning = (text) => element("p", { className: "warning" }, text);

function chances(row) {
  const likeliest = Object.entries(row)
    .filter(([name]) => /^p\(.*\)$/s.test(name))
    .sort((first, second) => second[1] - first[1])
    .slice(0, BARS);
  const cells = likeliest.flatMap(([name, chance]) => {
    const bar = element("div", { className: "bar" });
    bar.style.width = `${100 * chance}%`;
    return [element("span", {}, name.slice(2, -1)), bar, element("span", {}, `${Math.round(100 * chance)}%`)];
  });
  return element("div", { className: "chances" }, ...cells);
}

function thumbnail(file) {
  const image = element("img", { src: URL.createObjectURL(file), alt: "" });
  image.onload = () => URL.revokeObjectURL(image.src);
  image.onerror = () => image.remove();
  return image;
}

export function card(row, file) {
  if (row.error) return warning(row.error);
  const others = Object.entries(row)
    .filter(([name]) => !SHOWN_ELSEWHERE.test(name))
    .flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, shown(value))]);
  const text = element(
    "div",
    {},
    file && element("p", { className: "note" }, row.id),
    "prediction" in row && element("p", { className: "prediction" }, shown(row.prediction)),
    row.unfamiliar && element("span", { className: "kind" }, "unlike the training data"),
    chances(row),
    element("dl", {}, ...others),
  );
  return element("article", { className: "panel answer" }, file?.type.startsWith("image/") && thumbnail(file), text);
}
