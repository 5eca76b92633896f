import {
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseAllDocuments,
  Scalar,
  visit,
  type YAMLError,
} from "yaml";
import type { InputPath } from "../../protocol/input-validation.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { FileError, type SourceLocation } from "./file-error.ts";
import { readTextFile } from "./file-io.ts";

export interface RawScalar {
  rawValue: string;
  /** The keys of its ancestors, outermost first. */
  keys: string[];
  isQuoted: boolean;
  /** The first few characters that follow the scalar in the file. */
  followingText: string;
}

/** Returns a scalar's value. An error that it throws is reported at the scalar's location. */
export type ScalarResolver = (scalar: RawScalar) => unknown;

/** Whether the map with this `source` text is a string that YAML misparsed. */
export type MisparsedTextPredicate = (source: string, keys: string[]) => boolean;

const MAX_DEPTH_MESSAGE = `the nesting depth exceeds ${LIMITS.jsonDepth}`;

interface SourceFile {
  file: string;
  text: string;
  lineCounter: LineCounter;
}

function getSourceLocation(
  { file, text, lineCounter }: SourceFile,
  offset: number,
): SourceLocation {
  const { line, col } = lineCounter.linePos(offset);
  const excerpt = text
    .slice(lineCounter.lineStarts[line - 1], lineCounter.lineStarts[line])
    .trimEnd();
  return { file, line, column: col, excerpt };
}

function getAncestorKeys(ancestors: readonly unknown[]): string[] {
  return ancestors.flatMap((ancestor) =>
    isPair(ancestor) && isScalar(ancestor.key) ? (ancestor.key.source ?? "") : [],
  );
}

/** One document of a YAML or JSON file, with the source location of each node. */
export class YamlDocument {
  readonly #document: Document;
  readonly #source: SourceFile;

  constructor(document: Document, source: SourceFile) {
    this.#document = document;
    this.#source = source;
  }

  /** Returns the content without YAML's type inference: `resolveScalar` converts each scalar. */
  toValue(
    resolveScalar: ScalarResolver = ({ rawValue }) => rawValue,
    isText: MisparsedTextPredicate = () => false,
  ): unknown {
    const { file, text } = this.#source;
    const isJson = /\.json$/i.test(file);
    visit(this.#document, {
      Seq: (_, node, ancestors) => this.#assertDepthWithinLimit(node, ancestors),
      Map: (key, node, ancestors) => {
        this.#assertDepthWithinLimit(node, ancestors);
        // A block map's own range includes the comment that follows it.
        const lastNode = node.flow ? node : node.items.at(-1)?.value;
        const rawValue = text
          .slice(node.range?.[0], (isNode(lastNode) ? lastNode : node).range?.[1])
          .trim();
        if (key === "key" || !isText(rawValue, getAncestorKeys(ancestors))) return;
        return Object.assign(new Scalar(rawValue), { range: node.range });
      },
      Scalar: (key, node, ancestors) => {
        const { source: rawValue, range: [, end] = [0, 0] } = node as Scalar.Parsed;
        if (rawValue === undefined || typeof node.value === "symbol") return;
        const isQuoted = node.type !== "PLAIN";
        const scalar = {
          rawValue,
          keys: getAncestorKeys(ancestors),
          isQuoted,
          followingText: text.slice(end, end + 3),
        };
        const isEmpty = !isQuoted && (rawValue === "" || (isJson && node.value === null));
        if (key === "key") node.value = rawValue;
        else
          node.value = isEmpty ? null : this.#withNodeLocation(node, () => resolveScalar(scalar));
      },
      Alias: (_, node, ancestors) => {
        const anchorNode = node.resolve(this.#document);
        if (!anchorNode) this.#throwAtNode(node, "a value that starts with * must be in quotes");
        if (ancestors.includes(anchorNode))
          this.#throwAtNode(node, "this alias (*) refers to a node that contains it");
      },
    });
    return this.#withNodeLocation(this.#document.contents, () => this.#document.toJS());
  }

  /** Returns the location of the node at `path`, or else of its nearest existing ancestor. */
  getLocation(path: InputPath): SourceLocation {
    let node: unknown = this.#document.contents;
    let nearestNode = node;
    for (const segment of path) {
      if (isAlias(node)) node = node.resolve(this.#document);
      const pair = isMap(node)
        ? node.items.find(({ key }) => isScalar(key) && key.source === String(segment))
        : undefined;
      const item = isSeq(node) ? node.items[Number(segment)] : undefined;
      if (!pair && !item) break;
      nearestNode = pair ? pair.key : item;
      node = pair ? pair.value : item;
    }
    return getSourceLocation(this.#source, isNode(nearestNode) ? (nearestNode.range?.[0] ?? 0) : 0);
  }

  #assertDepthWithinLimit(node: Node, ancestors: readonly unknown[]): void {
    if (ancestors.filter(isCollection).length >= LIMITS.jsonDepth)
      this.#throwAtNode(node, MAX_DEPTH_MESSAGE);
  }

  #withNodeLocation<Value>(node: Node | null, operation: () => Value): Value {
    try {
      return operation();
    } catch (error) {
      return this.#throwAtNode(node, (error as Error).message);
    }
  }

  #throwAtNode(node: Node | null, message: string): never {
    throw new FileError([
      { location: getSourceLocation(this.#source, node?.range?.[0] ?? 0), message },
    ]);
  }
}

const QUOTING_HINT = "if this is one string, put all of it in single quotes";
const ERROR_MESSAGES: Partial<Record<YAMLError["code"], string>> = {
  TAB_AS_INDENT: "this line has a tab; YAML must be indented with spaces",
  MULTILINE_IMPLICIT_KEY: 'expected "key: value", with a space after the colon',
  RESOURCE_EXHAUSTION: MAX_DEPTH_MESSAGE,
  DUPLICATE_KEY: "duplicate key",
  BLOCK_AS_IMPLICIT_KEY: `a key cannot start here; check the indentation, or ${QUOTING_HINT}`,
  UNEXPECTED_TOKEN: `unexpected token; check the indentation, or ${QUOTING_HINT}`,
  BAD_SCALAR_START: `a value cannot start with this character; ${QUOTING_HINT}`,
  TAG_RESOLVE_FAILED: "a value that starts with ! must be in quotes",
  BAD_DQ_ESCAPE:
    "a backslash starts an escape inside double quotes; write two, or use single quotes",
};

/** Artifacts of pasted text, for which the YAML parser reports a misleading error. */
const PASTE_ARTIFACTS: [pattern: RegExp, message: string][] = [
  [/^```/, "this Markdown fence is not part of the file; delete it and the closing one"],
  [/^\s*\/\//, "a comment cannot start with //; YAML comments start with #, and JSON has none"],
  [/\u00a0/, "this line has a no-break space; replace it with an ordinary space"],
];

export function readYamlFile(file: string): YamlDocument[] {
  const source = { file, text: readTextFile(file), lineCounter: new LineCounter() };
  const options = { lineCounter: source.lineCounter, merge: true, prettyErrors: false };
  return parseAllDocuments(source.text, options).map((document) => {
    const [error] = [...document.errors, ...document.warnings];
    if (!error) return new YamlDocument(document, source);
    const location = getSourceLocation(source, error.pos[0]);
    const artifactMessage = PASTE_ARTIFACTS.find(([pattern]) =>
      pattern.test(location.excerpt),
    )?.[1];
    throw new FileError([
      { location, message: artifactMessage ?? ERROR_MESSAGES[error.code] ?? error.message },
    ]);
  });
}
