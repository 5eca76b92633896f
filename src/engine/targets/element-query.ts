import type { ElementQuery, QueryAlternative } from "../../injected/api.ts";
import { ROLES_BY_KEYWORD } from "../../protocol/role-keywords.ts";
import type { Target } from "../../protocol/target.ts";
import type { TemplateResolver } from "../template-resolver.ts";

const ROLE_KEYWORDS = Object.keys(ROLES_BY_KEYWORD);
const getKeywordRoles = (keyword: string): readonly string[] | undefined =>
  ROLE_KEYWORDS.includes(keyword) ? ROLES_BY_KEYWORD[keyword] : undefined;

/**
 * The ARIA roles that a `target.role` matches, overriding `ROLES_BY_KEYWORD`. Any other role is
 * looked up as a keyword, and matches only itself if it is not one.
 */
const EQUIVALENT_ROLES: Record<string, string[]> = {
  textbox: ["textbox", "searchbox"],
  option: ["option"],
  menu: ["menu"],
  list: ["list"],
  cell: ["cell", "gridcell"],
  combobox: ["combobox"],
};

function parseAlternatives(text: string): QueryAlternative[] {
  const lowerCaseText = text.trim().toLowerCase();
  const alternatives: QueryAlternative[] = [{ name: text }];
  const keyword = ROLE_KEYWORDS.find((candidate) => lowerCaseText.endsWith(` ${candidate}`));
  if (keyword) {
    const name = text.trim().slice(0, -keyword.length).trim();
    const nameVariants = new Set(
      [name, name.replace(/^the /i, "")].map((variant) =>
        variant.replace(/^["“'](.+)["”']$/, "$1"),
      ),
    );
    for (const variant of nameVariants)
      alternatives.push({ name: variant, roles: getKeywordRoles(keyword) });
  }
  const keywordOnlyRoles = getKeywordRoles(text.trim());
  return keywordOnlyRoles ? [...alternatives, { roles: keywordOnlyRoles }] : alternatives;
}

export function createElementQuery(target: Target, templates: TemplateResolver): ElementQuery {
  if (typeof target === "string")
    return { alternatives: parseAlternatives(templates.expandVariables(target)) };
  const resolveText = (text: string | undefined): string | undefined =>
    text && templates.expandVariables(text);
  const role = resolveText(target.role)?.trim().toLowerCase();
  const equivalentRoles =
    role && Object.hasOwn(EQUIVALENT_ROLES, role) ? EQUIVALENT_ROLES[role] : undefined;
  const roles = role ? (equivalentRoles ?? getKeywordRoles(role) ?? [role]) : undefined;
  const name = resolveText(target.name);
  return {
    alternatives:
      name && !roles
        ? parseAlternatives(name).filter((alternative) => alternative.name)
        : [{ name, roles }],
    testId: resolveText(target.testId),
    css: resolveText(target.css),
    nth: target.nth,
    within: target.within === undefined ? undefined : createElementQuery(target.within, templates),
  };
}
