export default {
  test: {
    globals: true,
    include: ["test/**/*.{test,vitest}.ts"],
    setupFiles: ["mcprig/vitest"],
  },
};
