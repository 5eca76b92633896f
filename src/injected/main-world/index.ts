/** The only script in the page's main world. It receives no secret and stores only page data. */
import { installCanvasTextRecorder } from "./canvas-text-recorder.ts";
import { replaceClipboardApi } from "./clipboard-api.ts";

installCanvasTextRecorder();
replaceClipboardApi();
