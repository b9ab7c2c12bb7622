// The query builder. Running puts the choices in the URL, and the URL is what runs.

import { h } from "../dom.js";
import { buildRequest } from "../expressions.js";
import { requestPanel } from "../request-panel.js";
import { results } from "../results.js";
import { go, hrefWith, parsed } from "../router.js";
import { sample } from "../sample.js";
import { sourceOf } from "../schema.js";
import { sourceLinks } from "../shell.js";
import { empty, problem } from "../widgets.js";
import { queryForm } from "./query-form.js";

export async function queryView(context) {
  const { api, table, route, draft } = context;
  const source = sourceOf(table, route.index);
  const inAddress = () => ({
    partition: [],
    sort: [],
    filters: [],
    ...(route.q && parsed(route.q)),
  });
  const choices = draft.value ?? inAddress();
  const panel = requestPanel(api, () => buildRequest(source, choices));

  function onchange() {
    draft.keep(choices);
    panel.update();
  }

  function onrun() {
    // Going back must show the choices that gave those results.
    draft.drop();
    go(hrefWith({ q: JSON.stringify(choices) }));
  }

  const { partitions, types } = await sample(api, source);
  const outcome = route.q
    ? await send(context, source, inAddress()).catch(problem)
    : invitation(partitions);
  const form = queryForm(source, choices, { types, onchange, onrun });
  return h(
    "div.page",
    null,
    h("div.toolbar", null, sourceLinks(source, "query")),
    h("div.workbench", null, form, panel.element),
    outcome,
  );
}

function invitation(partitions) {
  const links = partitions.map((partition) =>
    h(
      "a.button",
      { href: hrefWith({ q: JSON.stringify({ partition }) }) },
      h("code", null, partition.join(" · ")),
    ),
  );
  const advice = links.length
    ? "Give a partition key, or start from one of these."
    : "There are no items here yet.";
  return empty("Ready to run", advice, h("div.suggestions", null, links));
}

async function send({ api, place }, source, choices) {
  const { operation, request } = buildRequest(source, choices);
  const read = (page) =>
    api.page(operation.toLowerCase(), {
      ...request,
      ReturnConsumedCapacity: "TOTAL",
      ExclusiveStartKey: page?.LastEvaluatedKey,
    });
  return results(place, source, await read(), read);
}
