"use strict";
// Text from the user or the model only ever goes into `textContent`, so it can never become markup.
const element = (id) => document.getElementById(id);
const form = document.querySelector("form");
const PAUSE_MS = 600;
const LONGEST_AUTOMATIC = 1000; // characters; longer text waits for the button, and gets no alternatives
const LOW_CONFIDENCE = 0.5;
const CHECK_MS = 2000; // between asking for the models, which also shows whether the server answers
const SILENCE_MS = 8000;
const COPIED_MS = 2500; // for which the button says what it did
const UNREACHABLE = "The server cannot be reached. Is kformer serve still running?";
const ODD_KEY = "An API key has only ASCII letters, digits and signs. Look for a curly quote, a long dash or a space.";
let request = new AbortController(); // of the present text; anything that changes the text or the model aborts it
let timer;
let models = [];
let awaited = null; // what the server is working on: "translation", "details" or nothing
let needsRetry = false; // when the server answers again
let needsConsent = false; // the user has not chosen this model, so only the button sends it any text

const chosen = () => models.find((model) => model.name === element("models").value);
const address = (route) => new URL(`v1/models/${encodeURIComponent(element("models").value)}:${route}`, location.href);
const nameInAddress = () => new URLSearchParams(location.hash.slice(1)).get("model");
const label = ({ name, languages }) => (languages ? `${name}: ${languages}` : name);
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

function stopWaiting() {
  clearTimeout(timer);
  request.abort(); // the server then stops working on it
  request = new AbortController();
  awaited = null;
  needsRetry = false;
}

// What is on show no longer belongs to the text in the box.
function outdate(state = "idle", message = "") {
  stopWaiting();
  element("result").dataset.stale = true;
  element("copy").disabled = true;
  for (const id of ["others", "meaning"]) element(id).hidden = true;
  for (const id of ["searching", "faults", "doubts"]) element(id).textContent = "";
  if (state === "failed" || !element("source").value.trim()) element("translation").textContent = "";
  showStatus(state, message);
}

// A translation that has arrived stays on show when only its details fail.
function fail(message) {
  if (awaited === "details") {
    stopWaiting();
    element("searching").textContent = `The details and alternatives failed. ${message}`;
  } else {
    outdate("failed", `Translation failed. ${message}`);
  }
  needsRetry = message === UNREACHABLE;
}

// Throws if it is aborted, so that a late answer is never shown.
async function review(fields, signal) {
  const key = element("key-choice").hidden ? "" : element("key").value.trim();
  if (/[^!-~]/.test(key)) throw new Error(ODD_KEY);
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const options = { method: "POST", body: JSON.stringify(fields), headers, signal };
  const response = await fetch(address("review"), options).catch(() => null);
  if (!response) throw new Error(UNREACHABLE);
  const answer = await response.json().catch(() => ({ error: `The server answered with status ${response.status}.` }));
  signal.throwIfAborted();
  if (response.status === 401) throw new Error("Enter the API key above.");
  if (answer.error) throw new Error(answer.error);
  return answer;
}

async function translate() {
  const text = element("source").value;
  if (!text.trim()) return outdate();
  if (needsConsent) return outdate("idle", "Press Translate to use this model.");
  outdate("waiting", "Translating…");
  awaited = "translation";
  if (!chosen()) return; // the models are not known yet; `watchServer` takes over
  const { signal } = request;
  try {
    const best = await review({ text }, signal);
    showTranslation(best);
    awaited = "details";
    if (best.sentence_count > 1) await addConfidences(text, best, signal);
    await addAlternatives(text, best, signal);
    awaited = null;
  } catch (error) {
    if (!signal.aborted) fail(error.message);
  }
}

function translateAfterPause() {
  const text = element("source").value;
  element("source").dir = direction(text.slice(0, LONGEST_AUTOMATIC));
  if (text.length > LONGEST_AUTOMATIC) return outdate("idle", "Press Translate when the text is ready.");
  outdate();
  timer = setTimeout(translate, PAUSE_MS);
}

function showTranslation(best) {
  Object.assign(element("translation"), { textContent: best.translation, dir: direction(best.translation) });
  element("result").dataset.stale = false;
  element("copy").disabled = !best.translation;
  element("faults").replaceChildren(...best.faults.map((fault) => made("li", { textContent: fault })));
  showVerdict(best, best.sentence_count > 1 ? 1 : best.confidence); // a mean would hide one bad sentence
}

// A `confidence` of 1 means that there is none to show.
function showVerdict({ version, faults, sentence_count }, confidence) {
  const isLow = confidence < LOW_CONFIDENCE;
  const scope = sentence_count > 1 ? " in the weakest sentence" : "";
  const notes = [`Version ${version}`];
  if (confidence < 1) notes.push(`${isLow ? "Low confidence" : "Confidence"} ${confidence.toFixed(2)}${scope}`);
  if (faults.length) notes.push("Check the faults below");
  showStatus(isLow || faults.length ? "doubtful" : "done", notes.join(" · "));
  element("meaning").hidden = confidence >= 1;
}

async function addConfidences(text, best, signal) {
  element("searching").textContent = "Finding each sentence's confidence…";
  const { sentences } = await review({ text, by_sentence: true }, signal);
  const lowest = sentences.reduce((least, sentence) => Math.min(least, sentence.confidence), 1);
  showVerdict(best, lowest);
  for (const { text, confidence } of sentences) {
    if (confidence >= LOW_CONFIDENCE) continue;
    const item = made("li", { textContent: `${confidence.toFixed(2)} for ` });
    item.append(made("q", { textContent: text, dir: direction(text) }));
    element("doubts").append(item);
  }
}

async function addAlternatives(text, best, signal) {
  const note = element("searching");
  if (text.length > LONGEST_AUTOMATIC) return void (note.textContent = "A text this long gets no alternatives.");
  note.textContent = "Looking for alternatives…";
  const { alternatives } = await review({ text, best: best.translation }, signal);
  note.textContent = alternatives.length ? "" : "No other translation is close to this one.";
  showAlternatives(best.translation, alternatives);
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

// The heading and "About" tell of the version that is served. A translation's own version is in its status.
function showModel() {
  const { name, version, languages, record } = chosen();
  const from = record.model_folder && `exported from ${record.model_folder}`;
  document.title = `${name} · kformer`;
  const texts = {
    name,
    model: [`Version ${version}`, languages, from].filter(Boolean).join(" · "),
    record: JSON.stringify(record, null, 2),
    example: curlExample(),
  };
  for (const id in texts) if (element(id).textContent !== texts[id]) element(id).textContent = texts[id];
  element("record").hidden = !Object.keys(record).length;
}

function curlExample() {
  const url = address("predict").href.replaceAll("'", "%27");
  const key = element("key-choice").hidden ? "" : ' -H "Authorization: Bearer $KFORMER_API_KEY"';
  return `curl '${url}'${key} -d '{"instances": ["Your text."]}'`;
}

// In the page's address, where a reload, Back and a bookmark find it.
function rememberModel() {
  history.replaceState(null, "", `#${new URLSearchParams({ model: chosen().name })}`);
}

// The user has picked the model, or has pressed Translate.
function acceptModel() {
  needsConsent = false;
  element("notice").textContent = "";
  if (chosen()) {
    rememberModel();
    showModel();
  }
  translate();
}

// Say how the chosen model differs from the one `before`, and send no text to another model unasked.
function announceChange(before, now) {
  const notice = element("notice");
  if (label(now) !== label(before)) {
    notice.textContent = `“${label(before)}” is not served. Press Translate to use “${label(now)}” instead.`;
    needsConsent = true;
    outdate();
  } else if (needsConsent) {
    return; // that notice matters more
  } else if (now.version > before.version) {
    notice.textContent = `Version ${now.version} is now served, in place of version ${before.version}.`;
  } else if (now.version < before.version) {
    notice.textContent = `Version ${before.version} was withdrawn, and version ${now.version} is now served.`;
  } else if (now.export !== before.export) {
    notice.textContent = `Version ${now.version} was replaced by another export.`;
  }
}

// Offer the models that are `served`, and choose the one with this `name` if it is among them.
function offerModels(served, name) {
  if (served.map(label).join("/") !== models.map(label).join("/"))
    element("models").replaceChildren(...served.map((model) => new Option(label(model), model.name)));
  models = served;
  const isServed = models.some((model) => model.name === name);
  if (isServed && element("models").value !== name) element("models").value = name; // or an open list would jump
  element("model-choice").hidden = models.length < 2;
}

// At the start, and when the address is edited.
function followAddress(served) {
  const name = nameInAddress() ?? served[0].name;
  offerModels(served, name);
  showModel();
  if (chosen().name !== name) return announceChange({ name }, chosen());
  needsConsent = false;
  element("notice").textContent = "";
  rememberModel();
  translateAfterPause(); // the browser may have restored the text
}

// The server may stop, freeze, load a new version, or come back with other models.
async function watchServer() {
  const options = { signal: AbortSignal.timeout(SILENCE_MS), cache: "no-store" };
  const answer = await fetch(new URL("v1/models", location.href), options).then((x) => x.json()).catch(() => null);
  setTimeout(watchServer, CHECK_MS);
  if (!answer?.models) {
    if (awaited) fail(UNREACHABLE);
    return;
  }
  element("key-choice").hidden = !answer.needs_key;
  const before = chosen();
  if (!before) return followAddress(answer.models);
  offerModels(answer.models, before.name);
  announceChange(before, chosen());
  showModel();
  if (needsRetry) translate();
}

async function copyTranslation() {
  try {
    await navigator.clipboard.writeText(element("translation").textContent);
    return true;
  } catch {
    getSelection().selectAllChildren(element("translation")); // without HTTPS, a page can only copy its selection
    return document.execCommand("copy");
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  acceptModel();
});
element("source").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
element("source").addEventListener("input", translateAfterPause);
element("models").addEventListener("change", acceptModel);
element("key").addEventListener("change", translate);
element("copy").addEventListener("click", async () => {
  element("copy").textContent = (await copyTranslation()) ? "Copied" : "Press Ctrl+C";
  setTimeout(() => (element("copy").textContent = "Copy"), COPIED_MS);
});
addEventListener("hashchange", () => {
  if (models.length) followAddress(models);
});
watchServer();
