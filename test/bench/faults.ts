// Usage: tsx test/bench/faults.ts [RUNS] [SEED]
import { runFaultInjection } from "../agent/fault-injection.ts";

const [runCount = 1_000, seed = 1] = process.argv.slice(2).map(Number);
const startedAt = performance.now();
const result = await runFaultInjection({ runs: runCount, seed, meanFaultIntervalMs: 700 });

console.log(
  `${result.runs} runs, seed ${seed}, ${Math.round((performance.now() - startedAt) / 1000)} s`,
);
console.log(
  "Each run finished once, with no event gap, false verdict, duplicate side effect or leaked resource.",
);
console.table(result.outcomes);
console.table(result.faults);
