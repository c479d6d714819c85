// A form for the model's inputs, and its answers.

import { card, warning } from "./answer.js";
import { byId, element, entitle, fetchJson } from "./page.js";

const model = await fetchJson("model");
const form = byId("form");
const uploads = model.inputs.some((input) => input.upload);
const controls = model.inputs.map(control);

function control({ kind, upload }) {
  if (upload) return element("input", { type: "file", multiple: true, required: true, onchange: sendIfAlone });
  if (kind === "text") return element("textarea", { rows: 5, placeholder: "Ctrl+Enter predicts", onkeydown: sendOnKey });
  return element("input", { type: { number: "number", date: "date" }[kind] ?? "text", step: "any" });
}

function sendIfAlone() {
  if (controls.length === 1 && controls[0].files.length) form.requestSubmit();
}

function sendOnKey(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
}

function row() {
  const cell = ({ type, value }) => (value === "" ? null : type === "number" ? Number(value) : value);
  return Object.fromEntries(model.inputs.map(({ name }, place) => [name, cell(controls[place])]));
}

function request() {
  if (!uploads) return { body: JSON.stringify({ rows: [row()] }), headers: { "Content-Type": "application/json" } };
  const body = new FormData();
  model.inputs.forEach(({ name }, place) => {
    for (const cell of controls[place].files ?? [controls[place].value]) body.append(name, cell);
  });
  return { body };
}

function showCall() {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const part = ({ name, upload }, place) =>
    upload ? `-F ${quoted(`${name}=@FILE`)}` : `--form-string ${quoted(`${name}=${controls[place].value}`)}`;
  const body = uploads ? model.inputs.map(part).join(" ") : `--json ${quoted(request().body)}`;
  byId("call").textContent = `curl ${new URL("predict", location)} ${body}`;
}

async function send(event) {
  event.preventDefault();
  byId("send").disabled = true;
  const files = [...(controls.find((each) => each.files)?.files ?? [])];
  try {
    const { rows } = await fetchJson("predict?probabilities=true", { method: "POST", ...request() });
    byId("answers").replaceChildren(...rows.map((each, place) => card(each, files[place])));
  } catch (error) {
    byId("answers").replaceChildren(warning(error.message));
  }
  byId("send").disabled = false;
  byId("answers").scrollIntoView({ block: "nearest" });
}

function labelled({ name, kind, upload }, place) {
  const title = upload ? `${controls.length > 1 ? `${name}: choose` : "Choose"} or drop ${kind} files` : name;
  return element("label", { className: upload || kind === "text" ? "whole" : "" }, title, controls[place]);
}

entitle(model.name);
byId("about").textContent = `${model.chosen}. Expected ${model.estimate}.`;
byId("inputs").append(...model.inputs.map(labelled));
form.addEventListener("submit", send);
form.addEventListener("input", showCall);
showCall();
controls[0].focus();
