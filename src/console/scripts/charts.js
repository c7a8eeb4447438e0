// The values of a chart, under the pointer or at the place that the arrow keys have moved to.

import { element, on, one } from "./dom.js";

/** @typedef {{ left: number, right: number, labels: string[] | null, series: { name: string, values: number[] }[] }} Points */

/** @type {WeakMap<HTMLElement, Points & { places: number, shown: number }>} */
const charts = new WeakMap();

/** @param {HTMLElement} figure */
function chartOf(figure) {
  if (!charts.has(figure)) {
    /** @type {Points} */
    const points = JSON.parse(figure.dataset.chart);
    charts.set(figure, { ...points, places: Math.max(1, ...points.series.map(({ values }) => values.length)), shown: 0 });
  }
  return charts.get(figure);
}

/**
 * @param {HTMLElement} figure
 * @param {number} wanted Counted from 0.
 */
function show(figure, wanted) {
  const chart = chartOf(figure);
  const place = Math.max(0, Math.min(chart.places - 1, wanted));
  const share = (place + 0.5) / chart.places;
  chart.shown = place;
  for (const end of ["x1", "x2"]) one(".cursor", figure).setAttribute(end, `${chart.left + (chart.right - chart.left) * share}`);
  const values = chart.series.filter(({ values }) => place < values.length).map(({ name, values }) => element("div", "", `${name}: ${values[place].toLocaleString("en")}`));
  const output = one("output", figure);
  output.replaceChildren(element("strong", "", chart.labels?.[place] ?? `Level ${place + 1}`), ...values);
  output.className = share > 0.5 ? "left" : "right";
}

on("pointermove", "[data-chart]", (figure, event) => {
  const { left, right, places } = chartOf(figure);
  /** @type {SVGSVGElement} */
  const svg = one("svg", figure);
  const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  show(figure, Math.floor(((x - left) / (right - left)) * places));
});

on("focusin", "[data-chart]", (figure) => show(figure, chartOf(figure).shown));

on("keydown", "[data-chart]", (figure, event) => {
  const move = new Map([["ArrowLeft", -1], ["ArrowRight", 1], ["PageUp", -10], ["PageDown", 10], ["Home", -Infinity], ["End", Infinity]]).get(event.key);
  if (!move) return;
  event.preventDefault();
  show(figure, chartOf(figure).shown + move);
});
