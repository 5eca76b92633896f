export type PlaceholderScope = "env" | "var" | "api" | "run";

export interface Placeholder {
  scope: PlaceholderScope;
  name: string;
}

const PLACEHOLDER = /<<\s*(env|var|api|run)\.(\w+)\s*>>|\{\{\s*(env|var|api|run)\.(\w+)\s*\}\}/g;

export function formatPlaceholder({ scope, name }: Placeholder): string {
  return `<<${scope}.${name}>>`;
}

/** Splits `template` into literals and placeholders, so substituted values are not rescanned. */
export function splitTemplate(template: string): (string | Placeholder)[] {
  const parts: (string | Placeholder)[] = [];
  let end = 0;
  for (const match of template.matchAll(PLACEHOLDER)) {
    if (match.index > end) parts.push(template.slice(end, match.index));
    parts.push({
      scope: (match[1] ?? match[3]) as PlaceholderScope,
      name: (match[2] ?? match[4]) as string,
    });
    end = match.index + match[0].length;
  }
  if (end < template.length) parts.push(template.slice(end));
  return parts;
}

export function findPlaceholders(template: string): Placeholder[] {
  if (template.search(PLACEHOLDER) < 0) return [];
  return splitTemplate(template).filter((part) => typeof part !== "string");
}

export function hasEnvPlaceholder(template: string): boolean {
  return findPlaceholders(template).some(({ scope }) => scope === "env");
}
