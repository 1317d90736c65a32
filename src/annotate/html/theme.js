// Light or dark. This runs before the data is read, so that a large page does not start in the wrong colours.
"use strict";

const theme = {
  system: matchMedia("(prefers-color-scheme: dark)"),
  chosen: null, // "light" or "dark", if that is not the system's

  apply() {
    const dark = this.chosen ? this.chosen === "dark" : this.system.matches;
    document.documentElement.classList.toggle("dark", dark);
  },

  toggle() {
    const dark = !document.documentElement.classList.contains("dark");
    this.chosen = dark === this.system.matches ? null : dark ? "dark" : "light";
    this.apply();
    this.withStorage((storage) => storage.setItem("retread-theme", this.chosen ?? ""));
  },

  withStorage(use) {
    try {
      use(localStorage);
    } catch {
      // The browser denies this page storage, so the choice lasts until it is closed.
    }
  },
};

theme.withStorage((storage) => (theme.chosen = storage.getItem("retread-theme")));
theme.system.onchange = () => theme.apply();
theme.apply();
