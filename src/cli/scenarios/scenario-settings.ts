import { createListSetting, createTextSetting } from "../../runtime/setting-factories.ts";

export const filterSettings = {
  tag: createListSetting("TAG", "Only scenarios with this tag"),
  name: createListSetting("TEXT", "Only scenarios whose name contains this text"),
};

export const repositorySetting = createTextSetting(
  "ID",
  "The repository of saved scenarios (default: the git repository's name)",
);

export const PATHS_ARGUMENT = {
  "[FILE|DIR...]":
    "Scenario files or directories (default: scenarios/ if it exists, otherwise the current directory)",
};
