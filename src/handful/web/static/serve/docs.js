// The OpenAPI description, for reading.

import { byId, element, entitle, fetchJson } from "./page.js";

function section(title, pairs) {
  const items = pairs.flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]);
  return pairs.length ? [element("h3", {}, title), element("dl", {}, ...items)] : [];
}

function columns({ properties = {} }) {
  const described = ({ title, type }) => title ?? (type === "array" ? "one or more files" : [type].flat().join(" or "));
  return Object.entries(properties.rows?.items.properties ?? properties).map(([name, own]) => [name, described(own)]);
}

function route(path, method, { description, parameters = [], requestBody, responses }) {
  const bodies = Object.entries(requestBody?.content ?? {}).flatMap(([type, { schema }]) =>
    section(schema.properties.rows ? `Body as ${type}: {"rows": [{…}]}` : `Body as ${type}`, columns(schema)),
  );
  const answer = responses[200].content["application/json"].schema.properties?.rows.items;
  const panel = element(
    "div",
    { className: "panel" },
    element("p", {}, description),
    ...section("Query", parameters.map((each) => [each.name, each.description])),
    ...bodies,
    ...section("Answer", answer ? [["rows", answer.required.join(", ")]] : []),
    ...section("Status", answer ? Object.entries(responses).map(([status, own]) => [status, own.description]) : []),
  );
  return [element("h2", {}, `${method.toUpperCase()} ${path}`), panel];
}

const api = await fetchJson("openapi.json");
entitle(api.info.title);
for (const [path, methods] of Object.entries(api.paths)) {
  for (const [method, operation] of Object.entries(methods)) byId("routes").append(...route(path, method, operation));
}
