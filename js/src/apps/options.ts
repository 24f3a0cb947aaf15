import type { RuleOptions } from "../client/options.js";
import type { JsonObject } from "../json.js";
import type { Theme } from "../mock-host.js";

/** A width in CSS pixels, or a size. With no height, the frame is as tall as the app says. */
export type Viewport = number | { width: number; height?: number };

/** What a test makes up for a tool's calls. A string is the error. */
export type Injection =
  | string
  | {
      error?: string;
      /** Makes it a JSON-RPC error. */
      code?: number;
      /** In milliseconds. */
      delay?: number;
      /** Only so many calls get it. */
      times?: number;
    };

export interface AppOptions {
  host?: "inspector" | "chatgpt" | "claude";
  theme?: Theme;
  viewport?: Viewport;
  /** By tool. It holds for the call that opens the app too. */
  inject?: Record<string, Injection>;
}

export interface HtmlOptions extends AppOptions, Pick<RuleOptions, "timeout" | "strict" | "ignore"> {
  /** A text, some data, or a whole result. */
  result?: unknown;
  args?: object;
  /** The tools that it may call. Each is a result, or a function of the arguments that gives one. */
  tools?: Record<string, ((args: JsonObject) => unknown) | string | object>;
  csp?: Record<string, string[]>;
}

/** One visible thing: by its role and name, by its label or placeholder, or by its text. A string is the text. */
export type ElementQuery =
  string | (({ role: string; name?: string } | { label: string } | { text: string }) & { nth?: number });

export interface WaitOptions {
  /** In milliseconds. The default is 5 s. */
  timeout?: number;
}

export interface TextMatch {
  equals?: string;
  contains?: string | string[];
  not_contains?: string | string[];
  matches?: string;
}

/** A spec's `expect` about an app, with its keys as they are there. */
export interface AppExpectation {
  visible?: string | string[];
  not_visible?: string | string[];
  calls?: (string | { tool: string; with?: object; count?: number })[];
  never?: string[];
  message?: string | TextMatch;
  links?: (string | (TextMatch & { count?: number }))[];
  model_context?: boolean | { text?: string | TextMatch; data?: object };
  readable?: true | { contrast: number };
  fits?: true;
  screenshot?: true | { name?: string; tolerance?: number };
}
