import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { packageRoot } from "../runtime/package-metadata.ts";

process.chdir(packageRoot);
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

// Dependencies of fastify that the coordinator never loads.
const UNUSED_PACKAGES = [
  "@fastify/ajv-compiler",
  "@fastify/fast-json-stringify-compiler",
  "light-my-request",
];

// esbuild emits a chunk for each set of modules with distinct importers, and Node takes longer to
// load a file than to compile a small one. Importing startup-chunk.ts from every module keeps its
// imports in one chunk.
const STARTUP_CHUNK_SPECIFIER = JSON.stringify(resolve("src/cli/startup-chunk.ts"));
const startupChunkPlugin: Plugin = {
  name: "startup chunk",
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.tsx?$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replace(
        /^(?!#!)/,
        () => `import ${STARTUP_CHUNK_SPECIFIER};`,
      ),
      loader: "default",
    })),
};

// `import` of a CommonJS package makes Node scan its source for exports; `require` does not.
const requireCommonJsPlugin: Plugin = {
  name: "require CommonJS",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^(ipaddr\.js|libsql|pino|tweetnacl|ws)$/ }, ({ path, kind }) =>
      kind === "import-statement" ? { path, namespace: "required" } : undefined,
    );
    onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
      contents: `module.exports = require("${path}");`,
    }));
  },
};

// string-width is called synchronously, so `await import` cannot defer its 40 ms of initialization.
// esbuild evaluates a module that is only `require`d at the first call instead.
const lazyStringWidthPlugin: Plugin = {
  name: "lazy string-width",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^string-width$/ }, ({ path, kind }) =>
      kind === "import-statement" ? { path, namespace: "lazy" } : undefined,
    );
    onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => ({
      contents: `export default (text) => require("${path}").default(text);`,
      resolveDir: packageRoot,
    }));
  },
};

// Dependencies stay external. Imported devDependencies are bundled, because hundreds of small files
// are slow to load. zod is bundled too: it is a dependency only for the client's types.
const nodeOptions: BuildOptions = {
  platform: "node",
  target: "node20",
  format: "esm",
  external: [...Object.keys(dependencies).filter((name) => name !== "zod"), ...UNUSED_PACKAGES],
  minifyWhitespace: true,
  plugins: [startupChunkPlugin, requireCommonJsPlugin, lazyStringWidthPlugin],
  // V8 parses a regular expression literal at load time, even in code that never runs. This turns
  // string-width's /\p{RGI_Emoji}/v into a `new RegExp` call.
  supported: { "regexp-set-notation": false },
  // Unlike the CommonJS build, yaml's ES module build does not read process.env for each token.
  alias: { yaml: "./node_modules/yaml/browser/index.js" },
  splitting: true,
  chunkNames: "chunks/[name]-[hash]",
  banner: {
    js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
  },
};
const browserOptions: BuildOptions = { format: "iife", target: "es2022", minify: true };

const bundles: [name: string, entry: string, options: BuildOptions][] = [
  ["hushrun", "src/cli/main.ts", nodeOptions],
  ["client", "src/client/index.ts", { format: "esm", target: "es2022" }],
  ["page", "src/injected/index.ts", { ...browserOptions, globalName: "hushrun" }],
  ["main-world", "src/injected/main-world/index.ts", browserOptions],
  ["report", "src/reports/report.css", browserOptions],
  ["console/app", "src/console/main.tsx", browserOptions],
  ["console/app", "src/console/console.css", browserOptions],
  ["console/index", "src/console/index.html", { loader: { ".html": "copy" } }],
  ["console/icon", "src/console/icon.svg", { loader: { ".svg": "copy" } }],
];

function collectLicenceNotices(inputs: string[]): string {
  const packageDirectories = inputs.flatMap(
    (input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? [],
  );
  const notices = [...new Set(packageDirectories)].sort().flatMap((directory) =>
    readdirSync(directory)
      .filter((file) => /^licen[cs]e/i.test(file))
      .map(
        (file) =>
          `${directory.split("node_modules/").at(-1)}\n\n${readFileSync(join(directory, file))}`,
      ),
  );
  return notices.join("\n\n");
}

rmSync("dist/chunks", { recursive: true, force: true });
const results = await Promise.all(
  bundles.map(([name, entry, options]) =>
    build({
      absWorkingDir: packageRoot,
      entryPoints: { [name]: entry },
      outdir: "dist",
      bundle: true,
      metafile: true,
      ...options,
    }),
  ),
);
const inputs = results.flatMap(({ metafile }) => Object.keys(metafile?.inputs ?? {}));
writeFileSync("dist/bundled-licences.txt", collectLicenceNotices(inputs));
