// Bundles the extension host's code and the chat view into dist/.
import { build } from "esbuild";

const common = { bundle: true, minify: true, target: "es2022", logLevel: "warning" };

await Promise.all([
  build({
    ...common,
    entryPoints: ["src/extension.ts"],
    outfile: "dist/extension.js",
    platform: "node",
    external: ["vscode"],
  }),
  // The styles that it imports become dist/webview.css.
  build({ ...common, entryPoints: ["webview/main.ts"], outfile: "dist/webview.js" }),
]);
