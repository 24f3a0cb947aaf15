const apply = () => (document.documentElement.style.colorScheme = localStorage.theme ?? "");

export const isDark = () => (localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);

addEventListener("click", ({ target }) => {
  if (!target.closest("[data-theme]")) return;
  localStorage.theme = isDark() ? "light" : "dark";
  apply();
});
apply();
