import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

interface ChildrenProps {
  children?: ComponentChildren;
}

/** Moves focus to the heading when `title` changes, for keyboard and screen reader users. */
export function PageHeading({ title, children }: { title: string } & ChildrenProps): JSX.Element {
  const headingRef = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${title} · hushrun`;
    headingRef.current?.focus();
  }, [title]);
  return (
    <div class="heading">
      <h1 ref={headingRef} tabIndex={-1}>
        {title}
      </h1>
      <div class="actions">{children}</div>
    </div>
  );
}

export function ErrorAlert({ message }: { message?: string }): JSX.Element | null {
  if (!message) return null;
  return (
    <p class="notice error" role="alert">
      {message}
    </p>
  );
}

export function EmptyState({ title, children }: { title: string } & ChildrenProps): JSX.Element {
  return (
    <div class="card empty-state">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function CopyableCommand({ text }: { text: string }): JSX.Element {
  const [copiedText, setCopiedText] = useState<string>();
  const copyText = (): Promise<void> =>
    navigator.clipboard.writeText(text).then(() => setCopiedText(text));
  return (
    <div class="command">
      <code>{text}</code>
      <button type="button" onClick={copyText}>
        {copiedText === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

/** Renders a table. On narrow viewports, rows become cards and `headings` are visually hidden. */
export function DataTable({
  headings,
  children,
}: { headings: string[] } & ChildrenProps): JSX.Element {
  return (
    <div class="card no-padding">
      <table class="data-table">
        <thead>
          <tr>
            {headings.map((heading) => (
              <th scope="col">{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function TagList({ tags }: { tags: string[] }): JSX.Element {
  return (
    <span class="tags">
      {tags.map((tag) => (
        <span>{tag}</span>
      ))}
    </span>
  );
}

const RELATIVE_TIME_FORMAT = new Intl.RelativeTimeFormat("en");
const UNIT_MS = { day: 86_400_000, hour: 3_600_000, minute: 60_000 } as const;

export function RelativeTime({ timestamp }: { timestamp: number }): JSX.Element {
  const elapsedMs = Date.now() - timestamp;
  const unit = (["day", "hour", "minute"] as const).find(
    (unitName) => elapsedMs >= UNIT_MS[unitName],
  );
  const date = new Date(timestamp);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {unit
        ? RELATIVE_TIME_FORMAT.format(-Math.floor(elapsedMs / UNIT_MS[unit]), unit)
        : "just now"}
    </time>
  );
}
