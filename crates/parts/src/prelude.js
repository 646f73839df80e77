// What a part finds in its globals. None of it is a boundary: a part could change all of it, and
// could still only ask. `messages.rs` describes the messages that are sent from here.

/**
 * Sets the globals, and returns the hooks that the engine calls.
 * @param {(request: string) => string} exchange Sends the host one message, and returns its answer.
 * @param {(source: string, file: string) => () => Promise<unknown>} compile
 */
(exchange, compile) => {
  "use strict";

  // These are kept, in case the part replaces `JSON`.
  const { parse, stringify } = JSON;

  // Talking to the host

  /** For each error that is a denial, the index by which the host knows it. @type {WeakMap<object, number>} */
  const denials = new WeakMap();

  /** How deep a value may nest. The host's parser stops at 128 levels. */
  const DEEPEST = 100;
  const JSON_KINDS = ["Null", "Boolean", "Number", "String", "Array", "Object", "Arguments"];
  const UNDEFINED_WARNING = "JSON cannot hold undefined, so it has become null";
  const warnings = new Set();

  /** @param {string} text */
  function warnOnce(text) {
    if (!warnings.has(text)) ask({ do: "log", text });
    warnings.add(text);
  }

  /**
   * A copy of `whole` that JSON can hold. It throws where `JSON.stringify` would lose a value in silence.
   * @param {unknown} whole @returns {any}
   */
  function plainCopy(whole) {
    /** @type {Map<unknown, number>} */
    const depths = new Map();

    /** @this {any} @param {string} key @param {any} value */
    function check(key, value) {
      // An object reads the same without such a key.
      if (value === undefined) {
        if (Array.isArray(this)) warnOnce(UNDEFINED_WARNING);
        return value;
      }
      const place = () => (depths.has(this) ? `, at \`${key}\`` : "");
      const given = this[key];
      const isLostNumber = typeof value === "number" && !Number.isFinite(value);
      if (isLostNumber || (value === null && given instanceof Date)) throw new TypeError(`JSON cannot hold ${given}${place()}`);
      if (value === null || ["string", "number", "boolean"].includes(typeof value)) return value;

      const kept = value instanceof Error ? { ...value, name: value.name, message: value.message } : value;
      const kind = Object.prototype.toString.call(kept).slice("[object ".length, -1);
      if (!JSON_KINDS.includes(kind)) throw new TypeError(`JSON cannot hold a value of type ${kind}${place()}`);

      const depth = (depths.get(this) ?? 0) + 1;
      assertType(depth <= DEEPEST, `a value may nest ${DEEPEST} levels deep`);
      depths.set(kept, depth);
      return kept;
    }

    const text = stringify(whole, check);
    return text === undefined ? undefined : parse(text);
  }

  /** @param {object} message */
  function encode(message) {
    const text = stringify(message);
    if (!text.includes("\\ud")) return text;
    // Cutting a string can leave half a surrogate pair, which the host's UTF-8 cannot hold. Every other
    // escape is matched too, so that an escaped backslash is not taken for the start of one.
    return text.replace(/\\(ud[89a-f]..|.)/g, (escape) => (escape.length > 2 ? "\ufffd" : escape));
  }

  /** Makes a request, and returns its result or throws its error. @param {object} request @returns {any} */
  function ask(request) {
    const { ok, error } = parse(exchange(encode(request)));
    if (!error) return ok;

    const thrown = error.name === "TypeError" ? new TypeError(error.message) : new Error(error.message);
    Object.assign(thrown, error);
    if (error.denial !== undefined) denials.set(thrown, error.denial);
    throw thrown;
  }

  /** @param {unknown} condition @param {string} message @returns {asserts condition} */
  function assertType(condition, message) {
    if (!condition) throw new TypeError(message);
  }

  /** A Map does not count, and nor does a promise, which is most likely a forgotten `await`. @param {any} value */
  function isObject(value) {
    return Object.prototype.toString.call(value) === "[object Object]";
  }

  // `parts`

  /** What `parts.draw` was last given. @type {{ render: (state: State) => unknown, hooks: Lifecycle } | undefined} */
  let view;
  /** The handler of each listener, by the host's number for it. @type {((event: PartEvent) => unknown)[]} */
  const handlers = [];
  const HOOK_NAMES = ["onCreate", "beforeUpdate", "afterUpdate"];

  /** @param {State} state */
  async function redraw(state) {
    const drawn = view?.render(state);
    const html = drawn instanceof Promise ? await drawn : drawn;
    if (html === null || html === undefined) return;
    assertType(typeof html === "string", "the function given to parts.draw must return a string of HTML");
    ask({ do: "draw", html });
  }

  /** Tells the view of a new state. @param {State} state */
  async function update(state) {
    if (!view) return;
    view.hooks.beforeUpdate?.(state);
    await redraw(state);
    view.hooks.afterUpdate?.(state);
  }

  /** Puts null for each value whose key JSON would drop before the host could check it. @param {object} object */
  function withNulls(object) {
    if (Object.values(object).includes(undefined)) warnOnce(UNDEFINED_WARNING);
    return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, value ?? null]));
  }

  /** What the arguments of `parts.teach` ask to write. @param {any} first @param {any} second */
  function writeFor(first, second) {
    if (typeof first === "string") return { object: { [first]: second }, replace: false };

    const isValid = isObject(first) && (second === undefined || typeof second === "function");
    assertType(isValid, "parts.teach takes a key and a value, or an object and optionally a function");
    if (second === undefined) return { object: first, replace: false };

    const merged = second(ask({ do: "learn" }), first);
    assertType(isObject(merged), "a merge must return the new state, as an object");
    return { object: merged, replace: true };
  }

  /** @param {[string, unknown]} entry */
  function isHook([name, hook]) {
    return HOOK_NAMES.includes(name) && (hook === undefined || typeof hook === "function");
  }

  /** @type {typeof parts} */
  const partsApi = {
    /** @param {any} first @param {any} [second] */
    async teach(first, second) {
      const { object, replace } = writeFor(first, second);
      const { state, changed } = ask({ do: "teach", object: plainCopy(withNulls(object)), replace });
      if (changed) await update(state);
      return state;
    },

    /** @param {string} [key] */
    async learn(key) {
      assertType(key === undefined || typeof key === "string", "parts.learn takes a key, or nothing");
      const state = ask({ do: "learn", key });
      if (key === undefined) return state;
      // Otherwise a key such as `constructor` would give what every object inherits.
      return Object.hasOwn(state, key) ? state[key] : undefined;
    },

    async draw(render, hooks = {}) {
      assertType(typeof render === "function", "parts.draw takes a function that returns HTML");
      assertType(
        isObject(hooks) && Object.entries(hooks).every(isHook),
        `the second argument of parts.draw must be an object with any of the functions ${HOOK_NAMES.join(", ")}`,
      );
      const state = ask({ do: "view" });
      view = { render, hooks };
      await redraw(state);
      hooks.onCreate?.(state);
    },

    async style(css) {
      assertType(typeof css === "string", "parts.style takes a string of CSS");
      ask({ do: "style", css });
    },

    async when(event, selector, handler) {
      assertType(
        typeof event === "string" && typeof selector === "string" && typeof handler === "function",
        "parts.when takes an event's name, a selector and a function",
      );
      const number = ask({ do: "when", event, selector });
      handlers[number] = handler;
    },

    async focus(selector) {
      assertType(typeof selector === "string", "parts.focus takes a selector");
      ask({ do: "focus", selector });
    },
  };

  // `tools`

  // Every name is a function, so that the host can say why a tool is denied.
  const toolsApi = new Proxy({}, {
    get(_target, name) {
      // `await` and `JSON.stringify` look for these two on any object.
      if (typeof name !== "string" || name === "then" || name === "toJSON") return undefined;
      return async (params = {}) => {
        assertType(isObject(params), "a tool takes one object of parameters");
        return ask({ do: "tool", name, params: plainCopy(params) });
      };
    },
  });

  // `console`

  /** A value as it is logged. @param {unknown} value @returns {string} */
  function format(value) {
    try {
      const plain = value instanceof Map || value instanceof Set ? [...value] : value;
      const isData = typeof plain === "object" && !(plain instanceof Error || plain instanceof RegExp);
      return String(isData ? stringify(plain) : plain);
    } catch {
      // It has a cycle or a BigInt in it, or its own conversion throws.
      return `[${typeof value} that cannot be printed]`;
    }
  }

  /** @param {unknown[]} values */
  function log(...values) {
    ask({ do: "log", text: values.map(format).join(" ") });
  }

  // Timers. The engine never sleeps: it tells the host when the next is due, and the host orders a tick.

  /** @typedef {{ id: number, due: number, interval: number | undefined, run: () => unknown }} Timer */
  /** @type {Map<number, Timer>} */
  const timers = new Map();
  let lastTimerId = 0;

  /** Makes `setInterval` if `repeats`, and otherwise `setTimeout`. @param {boolean} repeats */
  function timerSetter(repeats) {
    return (/** @type {Function} */ callback, delay = 0, /** @type {unknown[]} */ ...values) => {
      assertType(typeof callback === "function", "a timer takes a function");
      const shortest = repeats ? 1 : 0;
      const wait = Math.min(Math.max(Number(delay) || 0, shortest), 2 ** 31);

      lastTimerId += 1;
      timers.set(lastTimerId, {
        id: lastTimerId,
        due: performance.now() + wait,
        interval: repeats ? wait : undefined,
        run: () => callback(...values),
      });
      return lastTimerId;
    };
  }

  /** @param {number} id */
  function clearTimer(id) {
    timers.delete(id);
  }

  /** The timer that is due first. Of two that are due at once, it is the one that was set first. */
  function nextTimer() {
    let next;
    for (const timer of timers.values()) {
      if (next === undefined || timer.due < next.due) next = timer;
    }
    return next;
  }

  function runNextTimer() {
    const timer = nextTimer();
    if (timer === undefined) return;
    if (timer.interval === undefined) timers.delete(timer.id);
    else timer.due = performance.now() + timer.interval;
    runTask(timer.run);
  }

  Object.assign(globalThis, {
    parts: Object.freeze(partsApi),
    tools: toolsApi,
    console: { log, info: log, warn: log, error: log, debug: log },
    setTimeout: timerSetter(false),
    setInterval: timerSetter(true),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
    structuredClone: (/** @type {unknown} */ value) => (value === undefined ? value : parse(stringify(value))),
  });

  // Turns

  /** How many of the program, its handlers and its timers have started and not finished. */
  let pending = 0;
  /** How many of the last event's handlers have not finished. */
  let lastEvent = { pending: 0 };
  /** The reason of each promise that was rejected with no handler. @type {Map<unknown, unknown>} */
  const unhandled = new Map();

  /** Runs some of the part's code. A failure becomes an unhandled rejection. @param {() => unknown} task */
  async function runTask(task) {
    pending += 1;
    await task();
    pending -= 1;
  }

  /** A handler runs after the browser has acted on its event. Code from other pages calls these all the same. */
  const EVENT_METHODS = {
    preventDefault: () => warnOnce("preventDefault() has no effect in a part"),
    stopPropagation: () => warnOnce("stopPropagation() has no effect in a part"),
  };

  /** Runs each handler that hears an event. @param {{ number: number, currentTarget: PartElement }[]} listeners @param {PartEvent} event */
  function handle(listeners, event) {
    const own = { pending: listeners.length };
    lastEvent = own;
    for (const { number, currentTarget } of listeners) {
      runTask(async () => {
        await handlers[number](Object.assign(Object.create(EVENT_METHODS), parse(stringify(event)), { currentTarget }));
        own.pending -= 1;
      });
    }
  }

  const LONGEST_REPORT = 10_000;

  /** The message that reports what nothing has caught, which can be any value. @param {any} reason */
  function failureMessage(reason) {
    let message = `uncaught ${reason === "" ? '""' : format(reason)}`;
    let stack = "";
    try {
      if (reason instanceof Error) {
        message = String(reason);
        stack = String(reason.stack ?? "");
      }
    } catch {
      // Its own getters throw, so the first message has to do.
    }
    return { do: "failed", message: message.slice(0, LONGEST_REPORT), stack: stack.slice(0, LONGEST_REPORT), denial: denials.get(reason) };
  }

  return {
    /** Begins a turn with the host's order. @param {string} text */
    obey(text) {
      const order = parse(text);
      if (order.do === "start") {
        runTask(async () => {
          const program = compile(order.source, order.file);
          ask({ do: "return", value: plainCopy(await program()) });
        });
      } else if (order.do === "event") {
        handle(order.listeners, order.event);
      } else if (order.do === "refresh") {
        runTask(() => update(ask({ do: "view" })));
      } else if (order.do === "tick") {
        runNextTimer();
      }
    },

    /**
     * Notes that a promise was rejected with no handler, or that it has been given one since.
     * @param {unknown} promise @param {unknown} reason @param {boolean} isHandled
     */
    track(promise, reason, isHandled) {
      if (isHandled) unhandled.delete(promise);
      else unhandled.set(promise, reason);
    },

    /** The message that ends a turn. */
    report() {
      if (unhandled.size > 0) {
        const [firstReason] = unhandled.values();
        return encode(failureMessage(firstReason));
      }
      const next = nextTimer();
      const timer = next && Math.max(0, Math.ceil(next.due - performance.now()));
      return stringify({ do: "idle", pending, handling: lastEvent.pending > 0, timer });
    },
  };
};
