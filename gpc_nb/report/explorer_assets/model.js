// Evaluates the data that explorer_content.py exports. A mix maps each input's name to its value.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const sumProducts = (factors, mix) => sum(Object.entries(factors).map(([name, factor]) => factor * (mix.get(name) ?? 0)));
const sumInputs = (names, mix) => sum(names.map((name) => mix.get(name) ?? 0));

// Linear interpolation, which is constant beyond the ends of xs.
function interpolate(xs, ys, x) {
  const index = xs.findIndex((knot) => knot > x);
  if (index <= 0) return ys.at(index);
  return ys[index - 1] + ((ys[index] - ys[index - 1]) * (x - xs[index - 1])) / (xs[index] - xs[index - 1]);
}

function evaluateNetwork(network, mix) {
  const numbers = network.numbers.map((name) => mix.get(name));
  const indicators = network.levels.map(([name, level]) => Number(mix.get(name) === level));
  let values = [...numbers, ...numbers.map(Math.asinh), ...indicators].map(
    (value, index) => (value - network.center[index]) * network.inverseScale[index],
  );
  for (const [layerIndex, [weights, biases]] of network.layers.entries()) {
    const inputs = layerIndex ? values.map(Math.tanh) : values;
    values = weights.map((row, unit) => {
      let total = biases[unit];
      for (let index = 0; index < row.length; index++) total += row[index] * inputs[index];
      return total;
    });
  }
  return values.map((value, index) => network.targetCenter[index] + network.targetScale * value);
}

// Return the reasons why a mix is outside the tested ranges, and those for which it gets no prediction.
function checkRanges(response, mix) {
  const reasons = { outside: [], far: [] };
  for (const { reason, terms, limits: [low, high, farLow, farHigh] } of response.checks) {
    const names = terms.filter(([, gate]) => !gate || mix.get(gate) > 0).map(([name]) => name);
    const value = sumInputs(names, mix);
    if (names.length && (value < low || value > high)) reasons.outside.push(reason);
    if (names.length && (value < farLow || value > farHigh)) reasons.far.push(reason);
  }
  return reasons;
}

// Return the prediction and its interval, or null if the mix has a blank or is far outside a tested range.
function forecastResponse(response, mix) {
  if ([...mix.values()].some(Number.isNaN) || checkRanges(response, mix).far.length) return null;
  const { water, ages } = response;
  // An input that the model ignores, such as the temperature of no heat curing, takes a tested value.
  const ignored = response.gates.filter(([, gate]) => !mix.get(gate)).map(([name, , value]) => [name, value]);
  const outputs = evaluateNetwork(response.network, new Map([...mix, ...ignored]));
  const curve = outputs.slice(0, ages.length);
  const isUnexposed = Object.entries(response.unexposed).every(([name, value]) => mix.get(name) === value);
  const knots = response.risesWithAge && isUnexposed ? curve.map((_, index) => Math.max(...curve.slice(0, index + 1))) : curve;
  const interpolateAge = (values) => interpolate(ages.map(Math.log), values, Math.log(mix.get("age_days") ?? ages[0]));

  const denominator = Math.max(sumInputs(water.denominator, mix), water.minDenominator) || 1;
  const waterFactor = interpolate(...water.table, sumProducts(water.weights, mix) + sumInputs(water.numerator, mix) / denominator);
  const specimenFactor = response.specimenFactors[mix.get("specimen")] ?? 1;
  const floor = response.isNonNegative ? 0 : -Infinity;
  const predicted = Math.max(interpolateAge(knots) * waterFactor * specimenFactor, floor);
  const halfWidth = Math.abs(interpolateAge(outputs.slice(ages.length))) * waterFactor ** water.widthExponent * specimenFactor;
  return { predicted, lower: Math.max(predicted - halfWidth, floor), upper: predicted + halfWidth };
}

function computeTotal({ constant, factors, tables }, mix) {
  const corrections = tables.map(([amount, name, xs, ys]) => mix.get(amount) * interpolate(xs, ys, mix.get(name)));
  return constant + sumProducts(factors, mix) + sum(corrections);
}
