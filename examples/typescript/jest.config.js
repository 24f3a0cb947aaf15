const tsconfig = { module: "commonjs", moduleResolution: "bundler", rootDir: ".", isolatedModules: true };

export default {
  testMatch: ["<rootDir>/test/**/*.{test,jest}.ts"],
  setupFilesAfterEnv: ["mcprig/jest"],
  transform: { "\\.ts$": ["ts-jest", { tsconfig: { ...tsconfig, target: "es2022" } }] },
  moduleNameMapper: { "^(\\.\\.?/(?:src/|server|clock|support).*)\\.js$": "$1" },
};
