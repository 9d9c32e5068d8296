// Creates elements and SVG charts. Text is always appended as text, and never parsed as markup.

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createShape(tag, attributes, ...children) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.append(...children);
  return shape;
}

// Return a linear scale that covers values, with round ticks.
function createScale(values, start, end) {
  const low = Math.min(...values);
  const span = Math.max(...values) - low || Math.abs(low) || 1;
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const step = [1, 2, 5, 10].map((multiple) => multiple * power).find((candidate) => span / candidate <= 5.01);
  const first = Math.floor(low / step + 1e-9);
  const count = Math.ceil((low + span) / step - 1e-9) - first;
  const ticks = Array.from({ length: count + 1 }, (_, index) => Number(((first + index) * step).toPrecision(10)));
  return { ticks, convert: (value) => start + ((end - start) * (value - ticks[0])) / (count * step) };
}

// Draw the axes in a figure. Return the chart and the functions from values to its coordinates.
function drawAxes(figure, xLabel, xValues, yLabel, yValues) {
  const width = figure.clientWidth || 320;
  const x = createScale(xValues, 42, width - 18);
  const y = createScale(yValues, 175, 10);
  const chart = createShape("svg", { width, height: 198, role: "img", "aria-label": `${yLabel} against ${xLabel}` });
  for (const tick of y.ticks) {
    chart.append(
      createShape("line", { class: "grid", x1: 42, x2: width - 18, y1: y.convert(tick), y2: y.convert(tick) }),
      createShape("text", { x: 36, y: y.convert(tick) + 4, "text-anchor": "end" }, tick),
    );
  }
  chart.append(...x.ticks.map((tick) => createShape("text", { x: x.convert(tick), y: 193, "text-anchor": "middle" }, tick)));
  figure.replaceChildren(createElement("div", {}, yLabel), chart, createElement("figcaption", {}, xLabel));
  return { chart, toX: x.convert, toY: y.convert };
}

// Each series has a CSS class, points with x, predicted, lower and upper, and optionally a point to mark.
function drawCurves(figure, xLabel, yLabel, allSeries) {
  const points = allSeries.flatMap((series) => series.points.concat(series.marker ?? []));
  if (!points.length) return figure.replaceChildren();
  const { chart, toX, toY } = drawAxes(
    figure, xLabel, points.map((point) => point.x), yLabel, points.flatMap((point) => [point.lower, point.upper]),
  );
  for (const { className, points, marker } of allSeries) {
    const trace = (key) => points.map((point) => `${toX(point.x)},${toY(point[key])}`);
    const shapes = [
      createShape("polygon", { points: [...trace("lower"), ...trace("upper").reverse()].join(" ") }),
      createShape("polyline", { points: trace("predicted").join(" ") }),
    ];
    if (marker) shapes.push(createShape("circle", { cx: toX(marker.x), cy: toY(marker.predicted), r: 4 }));
    chart.append(createShape("g", { class: className }, ...shapes));
  }
}
