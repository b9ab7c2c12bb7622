// Everything that a view shows is named in the URL's fragment: #/items?table=app&index=GSI1.

import { failure } from "./api.js";

export function currentRoute() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const parameters = Object.fromEntries(new URLSearchParams(query));
  return { space: history.state?.space, ...parameters, view: view || "tables" };
}

/** Tie this entry of the history to one owner, whoever else makes tables. The root stays bare. */
export const pin = (space) =>
  history.replaceState({ space }, "", location.hash ? hrefWith({ space }) : undefined);

/** A link to `route`, in the present region or access key unless it names another. */
export function href({ view, ...parameters }) {
  const entries = Object.entries({ space: currentRoute().space, ...parameters });
  const query = new URLSearchParams(entries.filter(([, value]) => value)).toString();
  return `#/${view}${query && "?"}${query}`;
}

export const hrefWith = (changes) => href({ ...currentRoute(), ...changes });

/** The address of the view itself, which an open editor lies over. */
export const viewAddress = () => hrefWith({ item: undefined });

/** `written` is the key of an item, if a change to that item is the only reason. */
export const refresh = (written) => dispatchEvent(new CustomEvent("refresh", { detail: written }));

export function go(link) {
  if (link === location.hash) return refresh();
  history.pushState(null, "", link);
  dispatchEvent(new Event("hashchange"));
}

/** A parameter that holds JSON. */
export function parsed(parameter) {
  try {
    return JSON.parse(parameter);
  } catch {
    throw failure("This address is damaged", "Part of it is missing or was changed.");
  }
}
