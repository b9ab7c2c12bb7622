// The only way that this page makes elements. A string child becomes a text node,
// so nothing that a user stored is ever parsed as markup.

/** `h("a.chip", { href, onclick }, "text")`. Children may nest in arrays; false ones are dropped. */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on") || name === "value") element[name] = value;
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** As `fill`, but a last child that is there already stays put, and is spared a new layout. */
export function fillAbove(element, ...content) {
  const children = content.flat(Infinity).filter(Boolean);
  const last = children.at(-1);
  if (last.parentNode !== element) return fill(element, children);
  while (last.previousSibling) last.previousSibling.remove();
  last.before(...children.slice(0, -1));
  return element;
}
