"use strict";
// Text from the user or the model only ever goes into `textContent`, so it can never become markup.
const element = (id) => document.getElementById(id);
const form = document.querySelector("form");
const predictUrl = new URL(`v1/models/${document.body.dataset.name}:predict`, location.href);
const PAUSE_MS = 600;
const LONGEST_AUTOMATIC = 1000; // characters; longer text waits for the button, and gets no alternatives
let request = new AbortController();
let timer;

function showStatus(state, message) {
  element("status").dataset.state = state;
  element("status").textContent = message;
  element("result").setAttribute("aria-busy", state === "waiting");
}

function showTranslation(text) {
  element("translation").textContent = text;
  element("copy").disabled = !text;
  element("others").hidden = element("searching").hidden = true;
}

async function predict(signature, text, signal) {
  const body = JSON.stringify({ signature_name: signature, instances: [text] });
  const response = await fetch(predictUrl, { method: "POST", body, signal }).catch(() => {
    throw new Error("The server cannot be reached. Is kformer serve still running?");
  });
  const answer = await response.json().catch(() => ({}));
  if (!answer.predictions) throw new Error(answer.error ?? `The server answered with status ${response.status}.`);
  return answer.predictions[0];
}

async function translate() {
  clearTimeout(timer);
  request.abort(); // the server then stops working on it
  const { signal } = (request = new AbortController());
  const text = element("source").value;
  if (!text.trim()) {
    showTranslation("");
    return showStatus("idle", "");
  }
  showStatus("waiting", "Translating…");
  const began = performance.now();
  let best;
  try {
    best = await predict("serving_default", text, signal);
  } catch (error) {
    if (signal.aborted) return;
    showTranslation("");
    return showStatus("failed", `Translation failed. ${error.message}`);
  }
  showTranslation(best.translation);
  if (best.truncated) showStatus("truncated", "Truncated: the text or its translation reached a length limit.");
  else showStatus("done", `Score ${best.score.toFixed(2)} · ${Math.round(performance.now() - began)} ms`);
  showModel().catch(() => {}); // the translation stands without this, and without alternatives
  if (text.length > LONGEST_AUTOMATIC) return;
  element("searching").hidden = false;
  const all = await predict("n_best", text, signal).catch(() => null);
  if (signal.aborted) return;
  element("searching").hidden = true;
  if (all) showAlternatives(best, all);
}

function showAlternatives(best, all) {
  const seen = new Set([best.translation]);
  const items = [];
  all.translation.forEach((text, rank) => {
    if (seen.has(text) || all.score[rank] < -1e8) return; // the search found fewer than its beam
    seen.add(text);
    const [item, words, score] = ["li", "span", "span"].map((tag) => document.createElement(tag));
    Object.assign(words, { className: "text", dir: "auto" }).append(...marked(text, best.translation));
    Object.assign(score, { className: "muted", textContent: all.score[rank].toFixed(2) });
    item.append(words, score);
    items.push(item);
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
    return word.trim() ? Object.assign(document.createElement("mark"), { textContent: word }) : word;
  });
}

// The server may have loaded a new version since this page was opened.
async function showModel() {
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  for (const id of ["model", "record"]) element(id).textContent = page.getElementById(id).textContent;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  translate();
});
element("source").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
element("source").addEventListener("input", () => {
  clearTimeout(timer);
  if (element("source").value.length <= LONGEST_AUTOMATIC) timer = setTimeout(translate, PAUSE_MS);
  else {
    request.abort();
    showTranslation("");
    showStatus("idle", "Press Translate when the text is ready.");
  }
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
element("example").textContent = `curl ${predictUrl} -d '{"instances": ["Your text."]}'`;
