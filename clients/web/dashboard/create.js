/** The form for a new learner, made from each kind's schema. The server judges the values. */

import { byId, element } from "dashboard/dom.js";

export async function offerCreation(client, onCreated) {
  const kinds = await client.kinds();
  const [dialog, kind] = [byId("create"), byId("create-kind")];
  let fields;

  function showKind() {
    const { description = "", properties, required } = kinds[kind.value];
    const isRequired = (name) => required.includes(name);
    fields = Object.keys(properties)
      .filter((name) => name !== "kind")
      .sort((a, b) => isRequired(b) - isRequired(a))
      .map((name) => field(name, properties[name], isRequired(name)));
    byId("create-about").textContent = prose(description);
    byId("create-settings").replaceChildren(...fields.map(({ label }) => label));
    byId("create-problem").textContent = "";
  }

  dialog.firstElementChild.onsubmit = async (event) => {
    event.preventDefault();
    const id = byId("create-id").value.trim();
    try {
      const settings = Object.fromEntries(fields.map(({ name, read }) => [name, read()]));
      await client.create(id, { kind: kind.value, ...settings });
    } catch (error) {
      byId("create-problem").textContent = error.message;
      return;
    }
    dialog.close();
    onCreated(id);
  };
  byId("create-cancel").onclick = () => dialog.close();
  byId("create-id").value = "";
  kind.replaceChildren(...Object.keys(kinds).map((name) => element("option", {}, name)));
  kind.onchange = showKind;
  showKind();
  dialog.showModal();
}

const prose = (description) => description.replaceAll("`", "");

/** `read` gives undefined for a field that is left empty, so that the default holds. */
function field(name, schema, required) {
  const [control, read] = controlFor(name, schema.anyOf?.[0] ?? schema, schema.default);
  control.required = required && control.type !== "checkbox";
  const about = element("small", {}, prose(schema.description ?? ""));
  const label = element("label", {}, element("span", {}, required ? `${name} *` : name), control, about);
  return { name, label, read: () => (control.value.trim() === "" ? undefined : read(control.value.trim())) };
}

function controlFor(name, { type, enum: choices, items, minimum, maximum }, usual) {
  if (choices) {
    const options = choices.map((choice) => element("option", { selected: choice === usual }, choice));
    const select = element("select", {}, ...options);
    return [select, () => choices[select.selectedIndex]];
  }
  if (type === "boolean") {
    const box = element("input", { type: "checkbox", checked: usual === true });
    return [box, () => box.checked];
  }
  const input = element("input", { placeholder: usual == null ? "" : JSON.stringify(usual) });
  if (type === "integer" || type === "number") {
    const step = type === "integer" ? 1 : "any";
    return [Object.assign(input, { type: "number", step, min: minimum ?? "", max: maximum ?? "" }), Number];
  }
  if (type === "string") return [input, String];
  if (type === "array" && items.type !== "array") {
    input.placeholder = "separated by commas";
    const item = (text) => (items.type !== "string" && !isNaN(text) ? Number(text) : text);
    return [
      input,
      (text) =>
        text
          .split(/\s*,\s*/)
          .filter(Boolean)
          .map(item),
    ];
  }
  input.placeholder ||= "JSON";
  return [input, (text) => parsed(name, text)];
}

function parsed(name, text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${name} must be JSON: ${error.message}`);
  }
}
