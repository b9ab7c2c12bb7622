// What the user left at each address, beyond what the address says.

import { viewAddress } from "./router.js";

const places = new Map();
const addressesByTab = new Map();

/** How far the present view is scrolled, and how often each of its pagers was pressed. */
export function place() {
  const address = viewAddress();
  if (!places.has(address)) places.set(address, { top: 0, left: 0, presses: new Map() });
  return places.get(address);
}

export const forgetPlace = () => places.delete(viewAddress());

/** A tab of a table leads back to where it was left. */
export const lastAddress = (tab) => addressesByTab.get(tab) ?? tab;

export const leaveTab = (tab) => addressesByTab.set(tab, viewAddress());

/** What has been typed into the present view, and is not in its address. It outlives a reload. */
export function draft() {
  const address = viewAddress();
  return {
    value: JSON.parse(sessionStorage.getItem(address)),
    keep: (value) => sessionStorage.setItem(address, JSON.stringify(value)),
    drop: () => sessionStorage.removeItem(address),
  };
}
