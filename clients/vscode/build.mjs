// Bundles the extension host's code and the chat view into dist/.
import { readdirSync } from "node:fs";
import { build } from "esbuild";

const common = { bundle: true, minify: true, target: "es2022", logLevel: "warning" };
const styles = readdirSync("webview", { recursive: true })
  .filter((name) => name.endsWith(".css"))
  .sort()
  .map((name) => `@import "./${name}";`);

await Promise.all([
  build({
    ...common,
    entryPoints: ["src/extension.ts"],
    outfile: "dist/extension.js",
    platform: "node",
    external: ["vscode"],
  }),
  build({ ...common, entryPoints: ["webview/main.ts"], outfile: "dist/webview.js" }),
  build({
    ...common,
    stdin: { contents: styles.join("\n"), resolveDir: "webview", loader: "css" },
    outfile: "dist/webview.css",
  }),
]);
