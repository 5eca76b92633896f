/** Fetches the metrics of `agent`, keyed by series name and labels. */
export async function fetchMetrics(agent) {
  const text = await (await fetch(`${agent.statusUrl}/metrics`)).text();
  const series = [...text.matchAll(/^([^#\n].*) (\S+)$/gm)];
  return Object.fromEntries(series.map(([, name, value]) => [name, Number(value)]));
}
