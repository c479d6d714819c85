// The buttons for the classes. A class keeps its key for good, so that fingers can learn it.

import { element } from "../serve/page.js";

const KEYS = "1234567890qwertyuiopasdfghjklzxcvbnm";
const MANY = 20;

// Classes that are single characters, such as digits, are their own keys.
export function keysOf(names) {
  const own = names.every((name) => /^[a-z0-9]$/.test(name));
  return new Map(names.map((name, place) => [name, own ? name : KEYS[place]]));
}

const plain = (text) => text.toLowerCase().replaceAll("_", " ").trim();

export function matching(names, typed) {
  const wanted = plain(typed), rank = (name) => (plain(name) === wanted ? 0 : plain(name).startsWith(wanted) ? 1 : 2);
  return names.filter((name) => plain(name).includes(wanted)).sort((a, b) => rank(a) - rank(b));
}

export function classButtons(names, { typed, guess, chosen, choose }) {
  const keys = keysOf(names), chances = new Map(Object.entries(guess?.chances ?? {}));
  // Among many, the likely ones come first.
  const likely = names.length > MANY ? [...chances.keys()].sort((a, b) => chances.get(b) - chances.get(a)) : [];
  const shown = typed.trim() ? matching(names, typed) : [...new Set([...likely, ...names])];
  return shown.map((name) => element("button",
    { className: guess?.label.includes(name) ? "suggested" : "", ariaPressed: chosen.includes(name), onclick: () => choose(name) },
    keys.get(name) && element("kbd", {}, keys.get(name)),
    element("span", { className: "class" }, name),
    // Always there, so that the buttons keep their places.
    element("small", {}, chances.get(name) >= 0.1 && `${Math.min(99, Math.round(100 * chances.get(name)))}%`),
  ));
}
