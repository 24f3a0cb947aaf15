// Specs and the check, with each trial as a test. They run while the file is collected, since only then is it
// known which trials there are, and Jest cannot skip a test once it has begun.
import type { RuleOptions, ServerOptions } from "../client/options.js";
import {
  IN_THIS_PROCESS,
  isInProcess,
  type Named,
  nameAddress,
  nameTarget,
  type Target,
} from "../client/targets.js";
import { currentEngine } from "../engine/engine.js";
import { withSurroundings } from "../engine/surroundings.js";
import { at, McprigError, UsageError } from "../errors.js";
import { isObject, type JsonObject } from "../json.js";
import { snapshotMode } from "../matchers/evaluate.js";
import { type Runner, requireRunner } from "../runner.js";

export interface RunOptions {
  /** Which tools mcprig or an agent may call. The default is those marked `readOnlyHint`. */
  tools?: "read-only" | "run" | "none";
  allow?: readonly string[];
  deny?: readonly string[];
  /** An earlier JSON report, whose findings are accepted. */
  baseline?: string;
}

export interface SpecsOptions extends RunOptions, RuleOptions {
  /** In place of the specs' own. */
  server?: Target<ServerOptions>;
  /** Only the tests with one of these. */
  tags?: readonly string[];
  /** Only the tests whose names have these words, as with `mcprig run -k`. */
  keyword?: string;
  models?: readonly string[];
  /** False skips the tests that need a model. */
  evals?: boolean;
  /** Give `ask:` tests their recorded replies. */
  replay?: boolean;
}

export interface CheckOptions extends RunOptions, ServerOptions {
  /** Call every tool in the sandbox, while its API fails. */
  deep?: boolean;
  /** Make these hosts' limits errors. */
  hosts?: readonly string[];
  probes?: readonly string[];
}

interface Trial {
  name: string;
  group: string | null;
  skipped: boolean;
  failure: string | null;
}

/** Runs spec files as `mcprig run` does, and shows each trial as a test. */
export function describeSpecs(paths: string | readonly string[] = [], options: SpecsOptions = {}): void {
  const { server, ...others } = options;
  const list = [paths].flat();
  const given = { ...others, updateSnapshots: snapshotMode() === "update" };
  describeRun("describeSpecs", ["mcprig run", ...list].join(" "), server, given, "runs/specs", {
    paths: list,
  });
}

/** Checks a server as `mcprig check` does, and shows each trial as a test. */
export function describeCheck(server: Target<ServerOptions>, options: CheckOptions = {}): void {
  describeRun("describeCheck", "mcprig check", server ?? null, options, "runs/check", {});
}

function describeRun(
  caller: string,
  title: string,
  server: unknown,
  options: object,
  method: string,
  params: JsonObject,
): void {
  const runner = requireRunner(caller);
  const [engine, site] = [currentEngine(), new Error()];
  const paramsWith = (named: Partial<Named>) => withSurroundings({ ...params, options, ...named });
  if (runner.collectsAsync) {
    runner.describe(title, async () => {
      const named = server === undefined ? {} : await nameTarget(engine, server, options);
      const trials = await engine
        .request(method, paramsWith(named))
        .catch((error) => Promise.reject(at(site, error)));
      declare(runner, trials, site);
    });
    return;
  }
  if (isInProcess(server) || (isObject(server) && IN_THIS_PROCESS in server)) {
    throw new UsageError(
      `${caller}() blocks this process under Jest, so it needs the server's command or its URL`,
    );
  }
  const named = server === undefined ? {} : nameAddress(server, options);
  const trials = engine.requestSync(method, paramsWith(named), Number.POSITIVE_INFINITY);
  runner.describe(title, () => declare(runner, trials, site));
}

function declare({ describe, test }: Runner, trials: Trial[], site: Error): void {
  for (const group of new Set(trials.map((trial) => trial.group))) {
    const declareTests = () => {
      for (const { name, skipped, failure } of trials.filter((trial) => trial.group === group)) {
        (skipped ? test.skip : test)(name, () => {
          if (failure) throw at(site, new McprigError(failure));
        });
      }
    };
    if (group === null) declareTests();
    else describe(group, declareTests);
  }
}
