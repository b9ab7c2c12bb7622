// Draws whatever the URL names. A view is an async function from a context to elements.

import { connect, failure, read } from "./api.js";
import { fillAbove, h } from "./dom.js";
import { Editor } from "./editor.js";
import { refreshWhenSettled, watch } from "./live.js";
import { draft, forgetPlace, leaveTab, place } from "./memory.js";
import { currentRoute, href, pin, refresh, viewAddress } from "./router.js";
import { describe, listTables, sourceOf } from "./schema.js";
import { TABS, drawSidebar, notReady, tabAddress, tableHeading } from "./shell.js";
import { applyTheme } from "./theme.js";
import { insightView } from "./views/insight.js";
import { itemsView } from "./views/items.js";
import { partiqlView } from "./views/partiql.js";
import { queryView } from "./views/query.js";
import { requestsView } from "./views/requests.js";
import { sqlView } from "./views/sql.js";
import { streamView } from "./views/stream.js";
import { detailsView, tablesView } from "./views/tables.js";
import { button, problem } from "./widgets.js";

const VIEWS = {
  tables: tablesView,
  sql: sqlView,
  requests: requestsView,
  items: itemsView,
  query: queryView,
  partiql: partiqlView,
  stream: streamView,
  insight: insightView,
  details: detailsView,
};

const main = document.getElementById("main");
let shown = {};
/** The place of what is on the screen, which lags behind `shown` while a view is being built. */
let onScreen;
let editor;

const scroller = () => main.querySelector(".scroller") ?? main.querySelector(".page");

/** Who owns tables, whose to show, and what those are called. */
async function survey() {
  const { isolate, spaces, shown } = await read("spaces", { space: currentRoute().space ?? "" });
  const space = spaces.find(({ name }) => name === shown);
  return { isolate, spaces, space, tableNames: await listTables(connect(space)) };
}

/** Fills `context` as it goes, so that the sidebar has what was learnt even if the view fails. */
async function build(context) {
  const { route, signal } = context;
  const found = await survey();
  signal.throwIfAborted();
  const { isolate, space, tableNames } = found;
  // Until there is a table, there is no telling whose the user has come to see.
  if (isolate !== "none" && space.tables) pin(space.name);
  shown.address = viewAddress();
  Object.assign(context, found, { api: connect(space), place: place(), draft: draft() });
  watch(signal, found, survey, (latest) => {
    if (route.view === "tables" || latest.space.name !== space.name) refresh();
    else drawSidebar({ route, ...latest });
  });

  if (!Object.hasOwn(VIEWS, route.view))
    throw failure("No such page", `The console has no view named ${route.view}.`);
  if (!Object.hasOwn(TABS, route.view)) return VIEWS[route.view](context);
  leaveTab(tabAddress(route.view, route));
  if (route.space && !space.tables)
    throw failure("Nothing is stored there", `No table belongs to ${route.space}.`);
  if (!tableNames.includes(route.table))
    throw failure("No such table", `There is no table named ${route.table} here.`);
  context.table = await describe(context.api, route.table);
  refreshWhenSettled(context, context.table);
  return [tableHeading(context.table, route), await tableView(context).catch(failed)];
}

async function tableView(context) {
  const { table, route } = context;
  const source = sourceOf(table, route.index);
  if (source.pending && route.view !== "details") return notReady(source, route.view);
  return VIEWS[route.view](context);
}

function failed(error) {
  const actions = [
    button("Try again", () => refresh()),
    h("a.button", { href: href({ view: "tables", space: undefined }) }, "All tables"),
  ];
  return h("div.page", null, problem(error, h("div.actions", null, actions)));
}

async function draw(written) {
  shown.lifetime?.abort();
  const lifetime = new AbortController();
  const context = { route: currentRoute(), signal: lifetime.signal, written };
  const isFirst = !shown.address;
  shown = { address: viewAddress(), lifetime, context };
  const focused = document.activeElement.id;
  if (onScreen) [onScreen.top, onScreen.left] = [scroller().scrollTop, scroller().scrollLeft];

  main.setAttribute("aria-busy", "true");
  const content = await build(context).catch(failed);
  if (lifetime.signal.aborted) return;
  const toFocus = document.activeElement.id || focused;
  drawSidebar(context);
  fillAbove(main, content).removeAttribute("aria-busy");
  onScreen = context.place;
  if (onScreen) scroller().scrollTo(onScreen);
  if (!isFirst) (document.getElementById(toFocus) ?? main).focus({ preventScroll: true });
  const { table, view } = context.route;
  document.title = [table, TABS[view] ?? main.querySelector("h1")?.textContent, "minidyn"]
    .filter(Boolean)
    .join(" · ");
}

function openEditor() {
  const [{ item }, { api, table }] = [currentRoute(), shown.context];
  if (item && table && !editor) (editor = new Editor(api, table)).open(item);
}

/** The editor lies over a view, which keeps its pages and its place while the editor comes and goes. */
async function follow() {
  if (editor?.objectsToLeaving()) return;
  editor?.close();
  editor = undefined;
  // Only an entry of the history that has been shown before has a state.
  const isReturn = Boolean(history.state);
  if (!isReturn) history.replaceState({}, "");
  if (viewAddress() !== shown.address) {
    if (!isReturn) forgetPlace();
    await draw();
  }
  openEditor();
}

applyTheme();
document.getElementById("skip").onclick = () => main.focus();
addEventListener("hashchange", follow);
addEventListener("refresh", (event) => draw(event.detail).then(openEditor));
addEventListener("beforeunload", (event) => editor?.edited && event.preventDefault());
follow();
