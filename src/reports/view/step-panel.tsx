import type { JSX } from "preact";
import { formatDuration, formatStepAssertions } from "../../protocol/display-formatting.ts";
import type { StepEvidence, TraceEntry } from "../../protocol/run-evidence.ts";

function StepScreenshot({ step }: { step: StepEvidence }): JSX.Element | null {
  const [screenshot] = step.media;
  if (!screenshot) return null;
  return (
    <figure class="screenshot">
      <figcaption>
        <span>{step.pageUrl}</span>
        {!screenshot.url.startsWith("data:") && (
          <a href={screenshot.url} target="_blank" rel="noreferrer">
            Full size
          </a>
        )}
      </figcaption>
      <div>
        <img src={screenshot.url} alt={`The page after step ${step.index + 1}`} loading="lazy" />
        {step.mark && (
          <svg viewBox="0 0 1 1" preserveAspectRatio="none" role="img" aria-label="The target">
            <rect {...step.mark} />
          </svg>
        )}
      </div>
    </figure>
  );
}

export function DescriptionList({
  items,
}: {
  items: [label: string, texts: string[]][];
}): JSX.Element {
  return (
    <dl class="description-list">
      {items
        .filter(([, texts]) => texts.length > 0)
        .map(([label, texts]) => (
          <div>
            <dt>{label}</dt>
            {texts.map((text) => (
              <dd>{text}</dd>
            ))}
          </div>
        ))}
    </dl>
  );
}

function isErrorEntry(entry: TraceEntry): boolean {
  if (entry.kind === "console") return entry.level === "error";
  return entry.failure === "failed" || entry.failure === "blocked" || (entry.status ?? 0) >= 400;
}

function getTraceCells(
  entry: TraceEntry,
  origin: string,
): [kind: string, detail: string, result: string] {
  if (entry.kind === "console") return ["console", entry.text, entry.level];
  const { method, url, status, failure, durationMs } = entry;
  const durationSuffix = durationMs === undefined ? "" : ` · ${formatDuration(durationMs)}`;
  const displayUrl = url.startsWith(`${origin}/`) ? url.slice(origin.length) : url;
  return [method, displayUrl, `${failure ?? status ?? "pending"}${durationSuffix}`];
}

/** Lists a step's requests and console messages in order. URLs at `origin` are shown as paths. */
function TraceTable({ trace, origin }: { trace: TraceEntry[]; origin: string }): JSX.Element {
  const errorCount = trace.filter(isErrorEntry).length;
  return (
    <details class="trace" open={trace.length <= 12}>
      <summary>
        Requests and console <span class="muted">{trace.length}</span>
        {errorCount > 0 && (
          <span class="error-text">
            {" "}
            · {errorCount} {errorCount === 1 ? "error" : "errors"}
          </span>
        )}
      </summary>
      <table>
        <thead class="visually-hidden">
          <tr>
            {["Time", "Kind", "Detail", "Result"].map((heading) => (
              <th scope="col">{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {trace.map((entry) => (
            <tr class={isErrorEntry(entry) ? "error-text" : undefined}>
              <td>+{formatDuration(entry.atMs)}</td>
              {getTraceCells(entry, origin).map((cell) => (
                <td>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </details>
  );
}

export function StepPanel({ step, origin }: { step: StepEvidence; origin: string }): JSX.Element {
  const actions = step.actions.map(({ name, target }) => `${name} ${target}`.trim());
  return (
    <>
      <DescriptionList
        items={[
          ["Expected", formatStepAssertions(step)],
          ["Observed", step.observed.length > 0 ? step.observed : [step.reason]],
          ["Actions", actions],
        ]}
      />
      <StepScreenshot step={step} />
      {step.trace?.length ? <TraceTable trace={step.trace} origin={origin} /> : null}
    </>
  );
}
