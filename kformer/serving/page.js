"use strict";
// Text from the user or the model only ever goes into `textContent`, so it can never become markup.
const element = (id) => document.getElementById(id);
const form = document.querySelector("form");
const PAUSE_MS = 600;
const LONGEST_AUTOMATIC = 1000; // characters; longer text waits for the button, and gets no alternatives
const LOW_CONFIDENCE = 0.5;
const CHECK_MS = 2000; // between asking for the models, which also shows whether the server answers
const SILENCE_MS = 8000;
const UNREACHABLE = "The server cannot be reached. Is kformer serve still running?";
let request = new AbortController(); // of the present text; anything that changes the text or the model aborts it
let timer;
let models = [];
let shown = null; // the version that made the translation
let needsRetry = false;

const chosen = () => models.find((model) => model.name === element("models").value);
const address = (route) => new URL(`v1/models/${encodeURIComponent(element("models").value)}:${route}`, location.href);
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

// By the text's main script. A browser goes by the first letter, which may be that of `%s`, a tag or a name.
function direction(text) {
  const letters = text.replace(/<[^<>]*>|\{[^{}]*\}|%\S{1,20}|\w{1,9}:\/\/\S+/g, "").match(/\p{L}/gu) ?? [];
  const leftward = letters.filter((letter) => /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff]/.test(letter)).length;
  return 3 * leftward > letters.length ? "rtl" : "ltr";
}

function showStatus(state, message) {
  element("status").dataset.state = state;
  element("status").textContent = message;
  element("result").setAttribute("aria-busy", state === "waiting");
}

// What is on show no longer belongs to the text in the box.
function outdate(state = "idle", message = "") {
  clearTimeout(timer);
  request.abort(); // the server then stops working on it
  request = new AbortController();
  needsRetry = false;
  element("result").dataset.stale = element("copy").disabled = element("others").hidden = true;
  element("searching").textContent = element("faults").textContent = "";
  if (state === "failed" || !element("source").value.trim()) element("translation").textContent = "";
  showStatus(state, message);
}

function fail(message) {
  outdate("failed", `Translation failed. ${message}`);
  needsRetry = message === UNREACHABLE;
}

async function review(fields, signal) {
  const headers = element("key").value ? { Authorization: `Bearer ${element("key").value}` } : {};
  const options = { method: "POST", body: JSON.stringify(fields), headers, signal };
  const response = await fetch(address("review"), options).catch(() => null);
  if (!response) throw new Error(UNREACHABLE);
  const answer = await response.json().catch(() => ({ error: `The server answered with status ${response.status}.` }));
  if (answer.error) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

async function translate() {
  const text = element("source").value;
  if (!text.trim()) return outdate();
  outdate("waiting", "Translating…");
  const { signal } = request;
  let best;
  try {
    best = await review({ text }, signal);
  } catch (error) {
    if (signal.aborted) return;
    fail(error.status === 401 ? "Enter the API key above." : error.message);
    needsRetry ||= error.status === 404; // the server has other models now
    return;
  }
  if (signal.aborted) return;
  showTranslation(best);
  const note = element("searching");
  if (text.length > LONGEST_AUTOMATIC) return void (note.textContent = "A text this long gets no alternatives.");
  note.textContent = "Looking for alternatives…";
  const others = await review({ text, best: best.translation }, signal).catch((error) => error);
  if (signal.aborted) return;
  if (others instanceof Error) return void (note.textContent = `The alternatives failed. ${others.message}`);
  note.textContent = others.alternatives.length ? "" : "No other translation is close to this one.";
  showAlternatives(best.translation, others.alternatives);
}

function showTranslation({ translation, faults, confidence, version }) {
  Object.assign(element("translation"), { textContent: translation, dir: direction(translation) });
  element("result").dataset.stale = false;
  element("copy").disabled = !translation;
  element("faults").replaceChildren(...faults.map((fault) => made("li", { textContent: fault })));
  const isLow = confidence < LOW_CONFIDENCE;
  const notes = [`Version ${version}`];
  if (confidence < 1) notes.push(`${isLow ? "Low confidence" : "Confidence"} ${confidence.toFixed(2)}`);
  if (faults.length) notes.push("Check the faults below");
  showStatus(isLow || faults.length ? "doubtful" : "done", notes.join(" · "));
  shown = version;
  showModel();
}

function showAlternatives(best, others) {
  const items = others.map((text) => {
    const [item, words] = [made("li"), made("span", { className: "text", dir: direction(text) })];
    words.append(...marked(text, best));
    item.append(words);
    return item;
  });
  element("alternatives").replaceChildren(...items);
  element("others").hidden = !items.length;
}

// The words of `text`, with a mark around each that is not in its longest common subsequence with `other`.
function marked(text, other) {
  const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
  const [a, b] = [text, other].map((whole) => Array.from(segmenter.segment(whole), (word) => word.segment));
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  let j = 0;
  return a.map((word, i) => {
    while (j < b.length && word !== b[j] && common[i][j + 1] > common[i + 1][j]) j++;
    if (word === b[j]) return b[j++];
    return word.trim() ? made("mark", { textContent: word }) : word;
  });
}

function showModel() {
  if (!chosen()) return;
  const { name, version, languages, record } = chosen();
  const own = element("result").dataset.stale === "false" ? shown : version;
  const from = own === version && record.model_folder && `exported from ${record.model_folder}`;
  document.title = `${name} · kformer`;
  const texts = {
    name,
    model: [`Version ${own}`, languages, from].filter(Boolean).join(" · "),
    record: JSON.stringify(record, null, 2),
    example: `curl ${address("predict")} -d '{"instances": ["Your text."]}'`,
  };
  for (const id in texts) if (element(id).textContent !== texts[id]) element(id).textContent = texts[id];
}

// The server may stop, freeze, load a new version, or come back with other models.
async function watchServer() {
  const options = { signal: AbortSignal.timeout(SILENCE_MS), cache: "no-store" };
  const answer = await fetch(new URL("v1/models", location.href), options).then((x) => x.json()).catch(() => null);
  setTimeout(watchServer, CHECK_MS);
  if (!answer?.models) return void (element("status").dataset.state === "waiting" && fail(UNREACHABLE));
  const [before, names] = [element("models").value, answer.models.map((model) => model.name)];
  if (names.join("/") !== models.map((model) => model.name).join("/")) {
    const label = ({ name, languages }) => (languages ? `${name}: ${languages}` : name);
    element("models").replaceChildren(...answer.models.map((model) => new Option(label(model), model.name)));
    if (names.includes(before)) element("models").value = before;
    else needsRetry = true;
  }
  models = answer.models;
  element("model-choice").hidden = models.length < 2;
  element("key-choice").hidden = !answer.needs_key;
  showModel();
  if (needsRetry) translate();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  translate();
});
element("source").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
element("source").addEventListener("input", () => {
  const text = element("source").value;
  element("source").dir = direction(text.slice(0, LONGEST_AUTOMATIC));
  if (text.length > LONGEST_AUTOMATIC) return outdate("idle", "Press Translate when the text is ready.");
  outdate();
  timer = setTimeout(translate, PAUSE_MS);
});
for (const id of ["models", "key"])
  element(id).addEventListener("change", () => {
    translate();
    showModel();
  });
element("copy").addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(element("translation").textContent);
    element("copy").textContent = "Copied";
    setTimeout(() => (element("copy").textContent = "Copy"), 1500);
  } catch {
    getSelection().selectAllChildren(element("translation")); // a page without HTTPS may not use the clipboard
  }
});
watchServer();
