/** Builds the page. Strings only ever become text, so a name or a message cannot become markup. */

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves a text that is the same alone, and so the user's selection in it too. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Gives `parent` one child for each item, reusing those that it has. */
export function fill(parent, items, make, update) {
  while (parent.children.length > items.length) parent.lastChild.remove();
  while (parent.children.length < items.length) parent.append(make());
  items.forEach((item, index) => update(parent.children[index], item));
}

export function heading(title, note = "") {
  return element("h2", {}, title, element("small", {}, note));
}

export function panel(title, note, ...children) {
  return element("section", { className: "panel", ariaLabel: title }, heading(title, note), ...children);
}

export function caption(...children) {
  return element("span", { className: "caption" }, ...children);
}

export function card(title, ...children) {
  return element("div", { className: "card" }, caption(...title), ...children);
}

export function cardRow(...cards) {
  return element("div", { className: "cards wide" }, ...cards);
}
