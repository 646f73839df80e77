// Shows each panel in a shadow tree of its own, so that its ids and styles reach no other. No part's
// code runs here: an event goes to the host, which decides who hears it.
"use strict";

/** @typedef {{ rule: string, message: string }} Denial */

/**
 * What the host says that a panel shows.
 * @typedef {object} View
 * @property {number} index The panel's place on the page.
 * @property {string} name
 * @property {number} [drawing] The number of the drawing in `html`.
 * @property {string} [html] The host has sanitised this.
 * @property {string[]} [styles]
 * @property {string[]} [events] The types of event to report.
 * @property {object} [state]
 * @property {unknown} [result]
 * @property {string[]} [capabilities]
 * @property {Denial[]} [denials]
 * @property {string[]} [log]
 * @property {string} [failure]
 */

/** @typedef {{ card: Element, root: ShadowRoot, view: View }} Panel */

const BASE_STYLE = `
  :host { display: block; padding: 1rem; box-sizing: border-box; min-height: 100%; }
  button, input, select, textarea {
    font: inherit; color: inherit; background: var(--card);
    border: 1px solid var(--line); border-radius: 6px; padding: 0.35rem 0.8rem;
  }
  button { cursor: pointer; background: var(--ground); }
  button:hover { border-color: var(--accent); }`;

/** By index. One that the host has not sent yet is a hole. @type {Panel[]} */
const panels = [];
/** The last event's request. Each waits for the one before, so that they arrive in order. @type {Promise<unknown>} */
let sending = Promise.resolve();

/** @param {ParentNode} parent @param {string} selector */
function find(parent, selector) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

/** @param {string} tag @param {...(string | Node)} content */
function element(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

/**
 * Gives `old` the children that `fresh` has. It keeps the nodes that it can, so that a redraw loses no
 * focus, typing or half-made click.
 * @param {Node} old @param {Node} fresh
 */
function morphChildren(old, fresh) {
  const oldChildren = [...old.childNodes];
  const freshChildren = [...fresh.childNodes];
  for (const surplus of oldChildren.slice(freshChildren.length)) old.removeChild(surplus);

  for (const [index, child] of freshChildren.entries()) {
    const kept = oldChildren[index];
    if (!kept) old.appendChild(child);
    else if (kept.nodeName !== child.nodeName) old.replaceChild(child, kept);
    else if (kept instanceof Element && child instanceof Element) morphElement(kept, child);
    else kept.nodeValue = child.nodeValue;
  }
}

/** Gives `kept` the attributes and children that `fresh` has. @param {Element} kept @param {Element} fresh */
function morphElement(kept, fresh) {
  for (const name of new Set([...kept.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === kept.getAttribute(name)) continue;

    if (value === null) kept.removeAttribute(name);
    else kept.setAttribute(name, value);
    // Once the user has changed a field, it no longer follows these two attributes.
    if (kept instanceof HTMLInputElement && name === "value") kept.value = value ?? "";
    if (kept instanceof HTMLInputElement && name === "checked") kept.checked = value !== null;
  }
  morphChildren(kept, fresh);
}

/** Tells the host which element of which drawing an event landed on. @param {Event} event */
function postEvent(event) {
  const panel = panels.find((each) => each?.root === event.currentTarget);
  if (!panel) return;
  const target = /** @type {HTMLInputElement} */ (event.target);
  const index = [...panel.root.querySelectorAll("*")].indexOf(target);
  if (index < 0) return;

  /** @type {{ type: string, key?: string, value?: string, checked?: boolean }} */
  const details = { type: event.type };
  if (event instanceof KeyboardEvent) details.key = event.key;
  if (target.matches("input, select, textarea")) {
    details.value = target.value;
    details.checked = target.checked;
  }

  const body = JSON.stringify({ panel: panel.view.index, drawing: panel.view.drawing, index, event: details });
  const send = () => fetch(`/event${location.search}`, { method: "POST", body });
  // If the host has gone, the event source notices that and says so.
  sending = sending.then(send).catch(() => {});
}

/** Adds an empty panel to the page. @param {number} index @returns {Panel} */
function addPanel(index) {
  const template = /** @type {HTMLTemplateElement} */ (find(document, "template"));
  const card = find(document.importNode(template.content, true), "article");
  const following = panels.slice(index).find(Boolean);
  find(document, "main").insertBefore(card, following?.card ?? null);

  const root = find(card, ".view").attachShadow({ mode: "open" });
  return { card, root, view: { index, name: "" } };
}

/** @param {string} css */
function styleSheet(css) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  return sheet;
}

/** A value as indented JSON, or nothing if there is nothing in it. @param {unknown} value */
function prettyJson(value) {
  if (value === null || value === undefined || JSON.stringify(value) === "{}") return "";
  return JSON.stringify(value, null, 2);
}

/** Shows all but the drawing, always as text. @param {Element} card @param {View} view */
function showDetails(card, view) {
  card.classList.toggle("failed", Boolean(view.failure));
  find(card, ".frame").classList.toggle("blank", !view.html);

  find(card, "h2").textContent = view.name;
  find(card, ".status").textContent = view.failure ? "ended" : "live";
  find(card, ".failure").textContent = view.failure ?? "";
  find(card, ".state").textContent = prettyJson(view.state);
  find(card, ".result").textContent = prettyJson(view.result);
  find(card, ".log").textContent = (view.log ?? []).join("\n");

  const capabilities = (view.capabilities ?? []).map((each) => element("span", each));
  find(card, ".capabilities").replaceChildren(...capabilities);
  const denials = (view.denials ?? []).map((each) => element("p", element("code", each.rule), each.message));
  find(card, ".denials").replaceChildren(...denials);
}

/** @param {ShadowRoot} root @param {View} view @param {View} previous */
function showDrawing(root, view, previous) {
  if (prettyJson(view.styles) !== prettyJson(previous.styles)) {
    root.adoptedStyleSheets = [BASE_STYLE, ...(view.styles ?? [])].map(styleSheet);
  }
  // Adding the same listener again does nothing. Capturing also hears the events that do not bubble.
  for (const type of view.events ?? []) root.addEventListener(type, postEvent, true);

  const fresh = document.createElement("div");
  fresh.innerHTML = view.html ?? "";
  morphChildren(root, fresh);
}

/** @param {View} view */
function show(view) {
  panels[view.index] ??= addPanel(view.index);
  const panel = panels[view.index];
  const previous = panel.view;
  panel.view = view;

  showDetails(panel.card, view);
  showDrawing(panel.root, view, previous);
}

/** @param {string} status */
function showConnection(status) {
  find(document, "#link").textContent = status;
}

const source = new EventSource(`/panels${location.search}`);
source.onmessage = (/** @type {MessageEvent<string>} */ message) => show(JSON.parse(message.data));
source.onopen = () => showConnection("connected");
source.onerror = () => showConnection("hardpan has stopped");
