#!/usr/bin/env node
import "./startup-chunk.ts";
import { reportCliError, reportCrash } from "./error-reporting.ts";
import { runCli } from "./run-cli.ts";

// Prevents the environment from disabling TLS certificate verification.
delete process.env.NODE_TLS_REJECT_UNAUTHORIZED;

const streams = [process.stdout, process.stderr];
// Ignores EPIPE: a reader that exits early, such as `| head`, must not affect the command.
for (const stream of streams) stream.on("error", () => {});

// Node exits with 1 on a crash, but that status means that a run failed.
process.on("uncaughtException", (error) => process.exit(reportCrash(error)));

const exitStatus = await runCli(process.argv.slice(2)).catch(reportCliError);

// Writes to a pipe are asynchronous, so flush them before `process.exit` truncates the output.
await Promise.all(streams.map((stream) => new Promise((resolve) => stream.write("", resolve))));
process.exit(exitStatus);
