// The explorer's controls, results, comparison and designs.

const content = JSON.parse(document.getElementById("content").textContent);
const getElement = (id) => document.getElementById(id);
const rangedInputs = content.inputs.filter((input) => input.max > input.min);
const ageInput = rangedInputs.find((input) => input.name === "age_days");
const sweptInputs = rangedInputs.filter((input) => input !== ageInput);
const controls = new Map();
let pinnedMix = null;

const formatInput = (value) => (typeof value === "string" ? value : String(Number(value.toPrecision(6))));
const formatResult = (value, scale = value) => value.toFixed(Math.abs(scale) < 1 ? 3 : Math.abs(scale) < 10 ? 2 : 1);
const addSign = (text) => (Number(text) === 0 ? "" : Number(text) > 0 ? `+${text}` : text);

function formatForecast(forecast) {
  if (!forecast) return "no prediction";
  const [predicted, lower, upper] = Object.values(forecast).map((value) => formatResult(value, forecast.predicted));
  return `${predicted} (${lower} to ${upper})`;
}

function createControl(input, index) {
  const id = `input${index}`;
  const label = createElement("label", { htmlFor: id }, input.label);
  if (input.levels) {
    const blankText = input.name === "source" ? "another source" : "(blank)";
    const options = input.levels.map((level) => new Option(level || blankText, level));
    const select = createElement("select", { id }, ...options);
    controls.set(input.name, {
      getValue: () => select.value,
      setValue: (value) => input.levels.includes(value) && (select.value = value),
    });
    return createElement("div", { className: "control" }, label, select);
  }
  const { min, max } = input;
  const step = max > min ? 10 ** Math.floor(Math.log10((max - min) / 20)) : 1;
  const box = createElement("input", { id, type: "number", step: "any" });
  const limits = { min: formatInput(Math.ceil(min / step - 1e-6) * step), max, step };
  const slider = createElement("input", { type: "range", ...limits, disabled: min === max, ariaLabel: `Slider for ${input.label}` });
  slider.oninput = () => (box.value = slider.value);
  box.oninput = () => (slider.value = box.value);
  controls.set(input.name, {
    getValue: () => box.valueAsNumber,
    setValue: (value) => {
      box.value = value;
      slider.value = value;
    },
  });
  const [low, high] = [min, max].map((value) => Number(value.toPrecision(4)));
  const range = createElement("small", {}, min === max ? `tested only at ${low}` : `tested ${low} to ${high}`);
  return createElement("div", { className: "control" }, label, box, slider, range);
}

const readMix = () => new Map([...controls].map(([name, control]) => [name, control.getValue()]));

function loadMix(entries) {
  for (const [name, value] of entries) controls.get(name)?.setValue(value);
  updatePage();
}

const loadInitialMix = () => loadMix(content.inputs.map(({ name, initial }) => [name, initial]));

function describeWarnings(mix) {
  const blanks = content.inputs.filter(({ name }) => Number.isNaN(mix.get(name))).map(({ label }) => label);
  if (blanks.length) return `No prediction: enter a number for ${blanks.join("; ")}.`;
  const checks = content.responses.map((response) => checkRanges(response, mix));
  const listReasons = (kind) => [...new Set(checks.flatMap((reasons) => reasons[kind]))];
  if (listReasons("far").length) return `No prediction, far outside the tested mixes: ${listReasons("far").join("; ")}.`;
  const reasons = listReasons("outside");
  if (!reasons.length && evaluateNetwork(content.domain.network, mix)[0] > 0) reasons.push(content.domain.reason);
  return reasons.length ? `Outside the applicability domain, so do not rely on the interval: ${reasons.join("; ")}.` : "";
}

// Each row has a label, its text for each mix, and its difference from the pinned mix.
function renderResults(mixes) {
  const makeRow = (label, values, format, getNumber = (value) => value) => {
    const [current, pinned] = values.map((value) => (value === null ? NaN : getNumber(value)));
    const difference = current - pinned;
    const text = Number.isNaN(difference) ? "" : addSign(format === formatInput ? formatInput(difference) : formatResult(difference, pinned));
    return [label, ...values.map((value) => format(value)), ...(pinnedMix ? [text] : [])];
  };
  const rows = content.responses.map((response) =>
    makeRow(response.label, mixes.map((mix) => forecastResponse(response, mix)), formatForecast, (forecast) => forecast.predicted),
  );
  for (const total of content.totals) {
    const values = mixes.map((mix) => (forecastResponse(content.responses[0], mix) ? computeTotal(total, mix) : null));
    rows.push(makeRow(total.label, values, (value) => (value === null ? "–" : formatResult(value))));
  }
  for (const { name, label, levels } of pinnedMix ? content.inputs : []) {
    const values = mixes.map((mix) => mix.get(name));
    if (values[0] !== values[1]) rows.push(makeRow(label, values, formatInput, (value) => (levels ? NaN : value)));
  }
  const headings = pinnedMix ? ["This mix", "Pinned", "Change"] : ["This mix"];
  getElement("results").replaceChildren(
    createElement("tr", {}, createElement("td"), ...headings.map((text) => createElement("th", { scope: "col" }, text))),
    ...rows.map(([label, ...cells]) =>
      createElement("tr", {}, createElement("th", { scope: "row" }, label), ...cells.map((text) => createElement("td", {}, text))),
    ),
  );
}

function renderSweep(figure, input, mixes) {
  if (!input) return;
  const response = content.responses[getElement("response").selectedIndex];
  const xs = Array.from({ length: 28 }, (_, index) => input.min + ((input.max - input.min) * index) / 27);
  const allSeries = mixes.map((mix, index) => {
    const makePoint = (x) => {
      const forecast = forecastResponse(response, new Map(mix).set(input.name, x));
      return forecast && { x, ...forecast };
    };
    return { className: index ? "pinned" : "current", points: xs.map(makePoint).filter(Boolean), marker: makePoint(mix.get(input.name)) };
  });
  drawCurves(figure, input.label, response.label, allSeries);
}

function updatePage() {
  const mix = readMix();
  const mixes = pinnedMix ? [mix, pinnedMix] : [mix];
  const [response] = content.responses;
  getElement("answer").textContent = `${response.label}: ${formatForecast(forecastResponse(response, mix))}`;
  getElement("warning").textContent = describeWarnings(mix);
  getElement("pinned-warning").textContent = pinnedMix && describeWarnings(pinnedMix) ? `Pinned mix. ${describeWarnings(pinnedMix)}` : "";
  renderResults(mixes);
  renderSweep(getElement("age-chart"), ageInput, mixes);
  renderSweep(getElement("sweep-chart"), sweptInputs[getElement("swept").selectedIndex], mixes);
}

// An inline frame has no address of its own.
function saveMixInUrl() {
  if (location.protocol !== "about:") history.replaceState(null, "", `#${new URLSearchParams([...readMix()])}`);
}

function renderDesigns() {
  const { design } = content;
  const select = getElement("designs");
  const selected = design.mixes[select.selectedIndex - 1];
  const mixes = design.mixes.filter(({ group }) => ["Proposed", getElement("front").value].includes(group));
  const { chart, toX, toY } = drawAxes(
    getElement("design-chart"), design.objective, mixes.map((mix) => mix.x),
    content.responses[0].label, [design.required, ...mixes.map((mix) => mix.y)],
  );
  const y = toY(design.required);
  chart.append(createShape("line", { class: "required", x1: 42, x2: "96%", y1: y, y2: y }));
  for (const mix of mixes.toReversed()) {
    const classes = [mix.group === "Proposed" ? "pinned" : "current", mix.passes ? "" : "fails", mix === selected ? "selected" : ""];
    const point = createShape("circle", { class: classes.join(" "), cx: toX(mix.x), cy: toY(mix.y), r: 7 }, createShape("title", {}, mix.label));
    point.onclick = () => {
      select.selectedIndex = design.mixes.indexOf(mix) + 1;
      select.dispatchEvent(new Event("change"));
    };
    chart.append(point);
  }
}

function initializeDesigns({ mixes }) {
  const select = getElement("designs");
  const sheet = getElement("sheet");
  const describeMix = ({ label, y, probability }) => `${label}: ${y.toFixed(1)} MPa, ${Math.floor(100 * probability)}% to reach the strength`;
  getElement("design").hidden = false;
  select.append(...mixes.map((mix) => new Option(describeMix(mix))));
  getElement("front").append(...[...new Set(mixes.map((mix) => mix.group))].slice(1).map((group) => new Option(group)));
  getElement("front").onchange = renderDesigns;
  select.onchange = () => {
    const mix = mixes[select.selectedIndex - 1];
    sheet.hidden = !mix;
    getElement("print").disabled = !mix;
    renderDesigns();
    if (!mix) return;
    sheet.srcdoc = mix.sheet;
    loadInitialMix();
    loadMix(Object.entries(mix.inputs));
    saveMixInUrl();
  };
  sheet.onload = () => (sheet.style.height = `${sheet.contentDocument.documentElement.offsetHeight + 20}px`);
  getElement("print").onclick = () => sheet.contentWindow.print();
  addEventListener("resize", renderDesigns);
  renderDesigns();
}

// In a chapter's inline frame, inherit the parent page's colours and resize the frame to fit the content.
function adaptToParentPage() {
  const root = document.documentElement;
  const copyParentColors = () => {
    const { color, colorScheme } = parent.getComputedStyle(frameElement);
    Object.assign(root.style, { color, colorScheme });
  };
  for (const element of [parent.document.documentElement, parent.document.body]) {
    new MutationObserver(copyParentColors).observe(element, { attributes: true });
  }
  copyParentColors();
  new ResizeObserver(() => (frameElement.style.height = `${root.offsetHeight + 4}px`)).observe(root);
}

getElement("basis").textContent = content.basis;
getElement("accuracy").textContent = [...content.responses, content.domain].map((item) => item.accuracy).join(" ");
getElement("inputs").append(...content.inputs.map(createControl));
getElement("response").append(...content.responses.map(({ label }) => new Option(label)));
getElement("response").parentElement.hidden = content.responses.length < 2;
getElement("swept").append(...sweptInputs.map(({ label }) => new Option(label)));
getElement("mix").addEventListener("input", updatePage);
getElement("mix").addEventListener("change", saveMixInUrl);
getElement("pin").onclick = (event) => {
  pinnedMix = pinnedMix ? null : readMix();
  event.target.textContent = pinnedMix ? "Unpin" : "Pin this mix";
  updatePage();
};
getElement("reset").onclick = () => {
  loadInitialMix();
  saveMixInUrl();
};
const loadUrlMix = () => loadMix(new URLSearchParams(location.hash.slice(1)));
addEventListener("hashchange", loadUrlMix);
addEventListener("resize", updatePage);
loadInitialMix();
loadUrlMix();
if (content.design) initializeDesigns(content.design);
if (window.frameElement) adaptToParentPage();
